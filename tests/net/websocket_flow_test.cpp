// Bursts, broadcasts and slow peers, in bounded memory.

#include <ioloop/net/websocket_group.hpp>

#include "support/allocations.hpp"
#include "support/websocket_test.hpp"

namespace websocket_flow_test {
namespace {

using namespace test::ws;  // NOLINT(google-build-using-namespace)
namespace net = ioloop::net;
using test::heap_in_use;
using test::pattern;
using testing::ElementsAre;
using testing::IsEmpty;

using WebSocketFlow = WebSocketTest;

TEST_F(WebSocketFlow, AnswersABurstThatTakesSeveralTurns) {
  Client client = open();
  put(client, repeat(frame(text, "x"), 1000) + frame(ping));
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(next(client), "x");
  }
  EXPECT_EQ(next(client), "pong ");
}

TEST_F(WebSocketFlow, HoldsLittleForAnnouncedLengthsEmptyFragmentsAndPings) {
  Client announcer = open();
  Client client = open();
  const std::string fragments = repeat(frame(more), 100'000);
  const std::string pings = repeat(frame(ping, pattern(125)), 500);
  const std::size_t before = heap_in_use();
  put(announcer, header(binary, 10 << 20) + "x");
  put(client, frame(first_text));
  put(client, fragments);
  for (int round = 0; round < 200; ++round) {
    put(client, pings);
  }
  put(client, frame(ping, "latest"));
  EXPECT_LT(heap_in_use(), before + (2 << 20));
  until([&] { return next(client) == "pong latest"; });
}

TEST_F(WebSocketFlow, StopsReadingFromAPeerThatDoesNotReadItsReplies) {
  options.max_send_queue = 1;
  const std::string message = pattern(10'000);
  const std::string bytes = frame(text, message);
  for (const char* path : {"/calls", "/task"}) {
    Client client = open(path);
    std::size_t sent = 0;
    for (int refusals = 0; refusals < 50; settle()) {
      const std::size_t taken = offer(client, std::string_view(bytes).substr(sent % bytes.size()));
      refusals = taken == 0 ? refusals + 1 : 0;
      ASSERT_LT(sent += taken, 200 << 20);
    }
    for (std::size_t i = 0; i < sent / bytes.size(); ++i) {
      ASSERT_TRUE(next(client) == message);
    }
  }
}

TEST_F(WebSocketFlow, HearsAPeerWhileItsHandlerKeepsTheQueueFull) {
  next_echo->hook = [echo = next_echo.get(), piece = pattern(60'000)] {
    while (echo->is_open() && !echo->congested()) {
      echo->send(piece);
    }
  };
  Client client = open();
  put(client, frame(text, "hello") + close_frame(1000));
  until([&] { return next(client) == "hello"; });
  until([&] { return next(client) == "close 1000"; });
}

TEST_F(WebSocketFlow, BroadcastsToThoseWhoAreStillMembers) {
  net::WebSocketGroup group;
  auto other = std::make_unique<net::WebSocketGroup>();
  Client a = open();
  Client b = open("/handle");
  Client c = open();
  EXPECT_TRUE(group.add(*a.echo) && group.add(b.socket) && group.add(*c.echo));
  EXPECT_TRUE(other->add(*a.echo));
  EXPECT_FALSE(group.add(*a.echo));
  a.echo->hook = [&] {
    other.reset();
    group.broadcast_except(*a.echo, "from a");
  };
  put(a, frame(text, "echo"));
  EXPECT_THAT((Strings{next(a), next(b), next(c)}), ElementsAre("echo", "from a", "from a"));
  EXPECT_TRUE(group.remove(*c.echo));
  EXPECT_FALSE(group.remove(*c.echo));
  a.fd = {};
  EXPECT_EQ(next(b), "from a");
  EXPECT_EQ(group.size(), 1);
  EXPECT_FALSE(group.add(*a.echo));
  sync(c);
}

TEST_F(WebSocketFlow, DropsOnlyTheMemberThatFallsBehind) {
  options.max_send_queue = 1 << 20;
  net::WebSocketGroup group;
  const Client slow = open();
  Client quick = open();
  group.add(*slow.echo);
  group.add(*quick.echo);
  const std::string message = pattern(100'000);
  for (int round = 0; round < 1000 && group.size() == 2; ++round) {
    group.broadcast(message);
    ASSERT_LT(slow.echo->queued(), options.max_send_queue + 100'010);
    ASSERT_TRUE(next(quick) == message);
  }
  EXPECT_EQ(calls_at_end(slow).back(), "1006send queue is full");
  sync(quick);
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

}  // namespace
}  // namespace websocket_flow_test
