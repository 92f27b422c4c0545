// The coroutine's interface: its queue, its waits and its lifetime.

#include <asio/bind_cancellation_slot.hpp>

#include <ioloop/net/websocket_group.hpp>

#include "support/websocket_test.hpp"

namespace websocket_handle_test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using namespace test::ws;  // NOLINT(google-build-using-namespace)
namespace net = ioloop::net;
using test::pattern;
using test::Pending;
using testing::ElementsAre;
using testing::IsEmpty;

using WebSocketHandle = WebSocketTest;

TEST_F(WebSocketHandle, LosesNoMessageToACancelledReceive) {
  Client client = open("/handle");
  put(client, frame(text, "kept"));
  sync(client);
  asio::cancellation_signal signal;
  const Received cancelled;
  const Received second;
  client.socket.receive(asio::bind_cancellation_slot(signal.slot(), cancelled()));
  client.socket.receive(second());
  signal.emit(asio::cancellation_type::total);
  settle();
  EXPECT_EQ(cancelled.error(), test::aborted);
  EXPECT_EQ(second.error(), net::Error::stream_busy);
  EXPECT_EQ(receive(client), "kept");
}

TEST_F(WebSocketHandle, KeepsMessagesThatCameBeforeTheClose) {
  Client client = open("/handle");
  const Pending<> closed;
  client.socket.wait_closed(closed());
  put(client, frame(text, "a") + close_frame(4000));
  until([&] { return closed.done(); });
  EXPECT_EQ(client.socket.close_status().code, 4000);
  EXPECT_THAT((Strings{receive(client), receive(client), receive(client)}),
              ElementsAre("a", "none", "none"));
}

TEST_F(WebSocketHandle, ReadsNoFurtherThanTheReceiveQueue) {
  options.max_receive_queue = 100;
  Client client = open("/handle");
  put(client, frame(ping) + repeat(frame(text), 10) + close_frame(1000));
  EXPECT_EQ(next(client), "pong ");
  settle();
  EXPECT_TRUE(client.socket.is_open());
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(receive(client), "");
  }
  EXPECT_EQ(receive(client), "none");
}

TEST_F(WebSocketHandle, EndsATaskThatOnlySendsWithNothingLogged) {
  task = [](net::WebSocket& socket) -> test::Task {
    const std::string piece = pattern(10'000);
    while (true) {
      co_await socket.write(piece);
    }
  };
  Client polite = open("/task");
  put(polite, frame(text, "ignored") + frame(ping));
  until([&] { return next(polite) == "pong "; });
  put(polite, close_frame(1000));
  until([&] { return task_token.use_count() == 1; });

  // This one is lost while the server is not reading.
  options.max_receive_queue = 1;
  Client rude = open("/task");
  put(rude, repeat(frame(text), 3));
  settle();
  rude.fd = {};
  until([&] { return task_token.use_count() == 1; });
  settle();
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(WebSocketHandle, ClosesAndCancelsWhenItsHandleGoes) {
  Client client = open("/handle");
  const Received message;
  client.socket.receive(message());
  client.socket = {};
  EXPECT_EQ(next(client), "close 1000");
  EXPECT_EQ(message.error(), test::aborted);
  EXPECT_THROW(client.socket.send("x"), std::logic_error);
}

TEST_F(WebSocketHandle, MayOutliveItsLoop) {
  net::WebSocketGroup group;
  std::vector<Client> clients;
  {
    ioloop::IOLoop brief({.logger = log.logger});
    net::HTTPServer other(brief, routes());
    const std::uint16_t other_port = other.listen(0);
    for (const char* path : {"/calls", "/handle", "/task"}) {
      Client& client = clients.emplace_back(test::connect_to(other_port));
      offer(client, "GET "s + path + " HTTP/1.1\r\nHost: a\r\n" + handshake + "\r\n");
      until([&] {
        brief.call_later(1ms, [&] { brief.stop(); });
        brief.start();
        return !pull(client) || !client.input.empty();
      });
    }
    EXPECT_TRUE(group.add(*next_echo) && group.add(next_socket));
    next_socket.receive([](auto&&...) {});
  }
  EXPECT_EQ(task_token.use_count(), 1);
  EXPECT_EQ(group.size(), 0);
  group.broadcast("nobody");
  EXPECT_FALSE(next_echo->is_open() || next_socket.is_open());
  next_socket.close();
  EXPECT_THROW(std::ignore = next_socket.loop(), std::logic_error);
}

}  // namespace
}  // namespace websocket_handle_test
