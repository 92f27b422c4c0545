// Pings, and how long a peer may take.

#include "support/websocket_test.hpp"

namespace websocket_timeout_test {
namespace {

using namespace std::chrono_literals;
using namespace test::ws;  // NOLINT(google-build-using-namespace)
using testing::ElementsAre;

using WebSocketTimeout = WebSocketTest;

TEST_F(WebSocketTimeout, WaitsFiveSecondsForThePeersClose) {
  Client client = open();
  settle();
  client.echo->close();
  clock.run_for(4999ms);
  EXPECT_THAT(client.echo->calls, ElementsAre("open"));
  clock.run_for(1ms);
  EXPECT_THAT(client.echo->calls, ElementsAre("open", "1000"));
  EXPECT_EQ(next(client), "close 1000");
  EXPECT_EQ(next(client), "end");
}

TEST_F(WebSocketTimeout, PingsByHand) {
  Client client = open();
  client.echo->ping("there?");
  EXPECT_EQ(next(client), "ping there?");
  put(client, frame(pong, "there?"));
  sync(client);
  EXPECT_THAT(client.echo->calls, ElementsAre("open", "pong there?"));
}

TEST_F(WebSocketTimeout, PingsPeriodicallyUntilAPongIsMissed) {
  options.ping_interval = 10s;
  options.ping_timeout = 1h;
  Client client = open();
  for (int round = 0; round < 3; ++round) {
    put(client, frame(pong));
    sync(client);
    clock.run_for(10s);
    EXPECT_EQ(next(client), "ping ");
  }
  clock.run_for(10s);
  EXPECT_EQ(next(client), "close 1000ping timed out");
}

TEST_F(WebSocketTimeout, WaitsForEverForAPongWithATimeoutOfZero) {
  options.ping_interval = 10s;
  options.ping_timeout = 0s;
  const Client client = open();
  clock.run_for(2min);
  EXPECT_TRUE(client.echo->is_open());
}

TEST_F(WebSocketTimeout, TimesAMessageThatDoesNotGrow) {
  Client client = open();
  clock.run_for(1h);
  put(client, frame(first_text, "a"));
  for (const char* piece : {"b", "c", ""}) {
    sync(client);
    clock.run_for(59s);
    put(client, frame(more, piece));
  }
  sync(client);
  clock.run_for(1s);
  EXPECT_EQ(next(client), "close 1008message timed out");
}

TEST_F(WebSocketTimeout, HoldsMessagesWhilePausedAndDoesNotBlameThePeer) {
  options.ping_interval = 10s;
  Client client = open();
  client.echo->pause();
  put(client, frame(ping) + frame(text, "a") + frame(text, "b"));
  EXPECT_EQ(next(client), "pong ");
  clock.run_for(2min);
  EXPECT_THAT(client.echo->calls, ElementsAre("open"));
  client.echo->resume();
  settle();
  EXPECT_THAT(client.echo->calls, ElementsAre("open", "a", "b"));
}

}  // namespace
}  // namespace websocket_timeout_test
