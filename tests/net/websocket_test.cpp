// Messages, and the ways in which a WebSocket closes.

#include "support/websocket_test.hpp"

#include <ioloop/net/websocket_group.hpp>

namespace websocket_test {
namespace {

using namespace std::chrono_literals;
using namespace test::ws;  // NOLINT(google-build-using-namespace)
namespace net = ioloop::net;
using ioloop::net::MessageType;
using test::pattern;
using test::Pending;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

using WebSocket = WebSocketTest;

TEST_F(WebSocket, EchoesThroughEachInterfaceHoweverTheBytesAreSplit) {
  const std::string bytes = frame(text, "é") + frame(first_binary, "\xFF") + frame(ping, "p") +
                            frame(last, pattern(200)) + frame(text) + close_frame(4000, "done");
  for (const char* path : {"/calls", "/lambda", "/task"}) {
    for (const std::size_t step : {1U, 5U, 1000U}) {
      Client client = ask(path, handshake, bytes.substr(0, step));
      for (std::size_t at = step; at < bytes.size(); at += step) {
        put(client, bytes.substr(at, step));
      }
      EXPECT_THAT(
          (Strings{next(client), next(client), next(client), next(client), next(client),
                   next(client)}),
          ElementsAre("é", "pong p", "binary \xFF" + pattern(200), "", "close 4000done", "end"))
          << path << step;
    }
  }
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(WebSocket, EchoesTheLargestMessage) {
  const std::string message = pattern(options.max_message);
  const std::string bytes = frame(text, message);
  for (const char* path : {"/calls", "/task"}) {
    Client client = open(path);
    put(client, bytes);
    EXPECT_TRUE(next(client) == message);
  }
}

TEST_F(WebSocket, FailsWithTheRightCodeAndDeliversNothingMore) {
  const std::map<std::string, std::string> cases{
      {"1002", "\x81\x01z"}, {"1007", frame(text, "\xFF")}, {"1009", header(text, 11 << 20)}};
  for (const auto& [code, bytes] : cases) {
    Client client = open();
    put(client, bytes + frame(text, "late"));
    EXPECT_THAT(next(client), StartsWith("close " + code));
    EXPECT_EQ(next(client), "end");
    EXPECT_THAT(calls_at_end(client), ElementsAre("open", StartsWith(code)));
  }
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(WebSocket, EchoesACloseWithNoCode) {
  Client client = open();
  put(client, frame(bye));
  EXPECT_EQ(next(client), "close");
  EXPECT_THAT(calls_at_end(client), ElementsAre("open", "1005 clean"));
  EXPECT_THAT([&] { client.echo->send("x"); }, test::fails_with(net::Error::stream_closed));
}

TEST_F(WebSocket, NoticesADisconnect) {
  Client client = open();
  client.fd = {};
  EXPECT_THAT(calls_at_end(client), ElementsAre("open", "1006"));
}

TEST_F(WebSocket, ClosesOnceThePeerAnswersEvenIfPaused) {
  Client client = open();
  client.echo->pause();
  put(client, frame(text, "discarded"));
  client.echo->close(4001, "enough");
  client.echo->close();
  EXPECT_THAT([&] { client.echo->send("x"); }, test::fails_with(net::Error::stream_closed));
  EXPECT_EQ(next(client), "close 4001enough");
  put(client, close_frame(4001));
  EXPECT_EQ(next(client), "end");
  EXPECT_THAT(calls_at_end(client), ElementsAre("open", "4001enough clean"));
}

TEST_F(WebSocket, RefusesToSendWhatTheProtocolForbids) {
  Client client = open("/handle");
  net::WebSocketGroup group;
  group.add(client.socket);
  EXPECT_THROW(client.socket.send("\xFF"), std::invalid_argument);
  EXPECT_THROW(group.broadcast("\xE2\x82"), std::invalid_argument);
  EXPECT_THROW(client.socket.ping(pattern(126)), std::invalid_argument);
  EXPECT_THROW(client.socket.close(1005), std::invalid_argument);
  EXPECT_THROW(client.socket.close(1000, pattern(124)), std::invalid_argument);
  EXPECT_THROW(client.socket.close(1000, "\xFF"), std::invalid_argument);
  const Pending<> written;
  client.socket.write("\xFF", MessageType::text, written());
  until([&] { return written.done(); });
  EXPECT_EQ(written.error(), asio::error::invalid_argument);
  sync(client);
}

TEST_F(WebSocket, LogsAHandlersExceptionAndSends1011) {
  next_echo->hook = [thrown = false]() mutable {
    if (!std::exchange(thrown, true)) {
      throw std::runtime_error("from a call");
    }
  };
  Client calls = open();
  EXPECT_EQ(next(calls), "close 1011");
  calls.fd = {};
  EXPECT_THAT(calls_at_end(calls), ElementsAre("open", "1011"));

  task = [](net::WebSocket& socket) -> test::Task {
    co_await socket.receive();
    throw std::runtime_error("from a task");
  };
  Client client = open("/task");
  put(client, frame(text));
  EXPECT_EQ(next(client), "close 1011");
  settle();
  EXPECT_THAT(log.lines->all(), ElementsAre(HasSubstr("from a call"), HasSubstr("from a task")));
}

TEST_F(WebSocket, Sends1001WhenTheServerDrains) {
  Client calls = open();
  Client coroutine = open("/task");
  const Pending<std::size_t> drained;
  server.drain(1min, drained());
  for (Client* client : {&calls, &coroutine}) {
    EXPECT_EQ(next(*client), "close 1001");
    put(*client, close_frame(1001));
    EXPECT_EQ(next(*client), "end");
    client->fd = {};
  }
  until([&] { return drained.done(); });
  EXPECT_EQ(drained.value(), 0);
}

}  // namespace
}  // namespace websocket_test
