// Pipelines and streamed bodies, and their back-pressure.

#include "support/http_test.hpp"

namespace http_streaming_test {
namespace {

using namespace std::chrono_literals;
using test::head;
using test::HTTPClient;
using test::post;
using test::post_chunks;
using test::post_head;
using test::reply_for_ever;
using test::Request;
using test::Response;
using test::Task;
using testing::ElementsAre;
using testing::HasSubstr;

using HTTPPipeline = test::HTTPTest;

TEST_F(HTTPPipeline, IsAnsweredInOrderAcrossKindsOfHandler) {
  std::string requests;
  std::string replies;
  for (std::size_t i = 0; i < 3000; ++i) {
    const std::array paths{"/echo", "/task", "/gather"};
    requests += post(paths.at(i < 1000 ? 0 : i % 3), std::to_string(i));
    replies += "200 " + std::to_string(i) + "|";
  }
  EXPECT_TRUE(ask(requests + "junk\r\n") == replies + "400|");
  HTTPClient& client = connect(head("GET /gated") + requests);
  EXPECT_EQ(client.received, "");
  gate.set();
  run_until([&] { return client.unsent.empty(); });
  client.half_close();
  EXPECT_TRUE(brief(rest(client)) == "200 late|" + replies);
}

TEST_F(HTTPPipeline, WaitsForAClientThatDoesNotRead) {
  const std::string body(1 << 16, 'x');
  router.get("/large", [&](Request&, Response& response) {
    trace.emplace_back();
    response.send(body);
  });
  HTTPClient& client = connect_directly();
  client.reads = false;
  for (int i = 0; i < 200; ++i) {
    client.unsent += head("GET /large");
  }
  settle();
  client.half_close();
  pass(50s);
  EXPECT_LT(trace.size(), 100U);
  EXPECT_EQ(ask(head("GET /")), "200 hello|");
  EXPECT_EQ(brief(rest(client)).size(), 200 * (body.size() + 5));
}

using HTTPStreaming = test::HTTPTest;

TEST_F(HTTPStreaming, HoldsAnUploadBackWhileTheHandlerIsBusy) {
  const auto slow = [this](Request& request, Response& response) -> Task {
    co_await gate.wait();
    co_await gather(request, response);
  };
  router.post("/slow", slow, {.stream_body = true});
  const std::string body = test::pattern(4 << 20);
  HTTPClient& client =
      connect_directly(post_chunks("/slow", "400000\r\n" + body + "\r\n0\r\n\r\n"));
  for (int i = 0; i < 30; ++i) {
    pass(10s);
  }
  EXPECT_GT(client.unsent.size(), 1U << 20);
  gate.set();
  await_text(client, body);
  EXPECT_TRUE(ask(post("/task", body)) == "200 " + body + "|");
}

TEST_F(HTTPStreaming, EchoesBothWaysAtOnce) {
  const auto echo = [](Request& request, Response& response) -> Task {
    response.header("Content-Length", request.header("content-length").value_or("0"));
    for (std::string_view piece = co_await request.read_body(); !piece.empty();) {
      co_await response.write(piece);
      piece = co_await request.read_body();
    }
  };
  router.post("/both", echo, {.stream_body = true});
  const std::string body = test::pattern(4 << 20);
  HTTPClient& client = connect_directly();
  client.reads = false;
  send(client, post("/both", body) + "GET / HTTP/1.0\r\n\r\n");
  for (int i = 0; i < 30; ++i) {
    settle();
  }
  EXPECT_FALSE(client.unsent.empty());
  EXPECT_TRUE(brief(rest(client)) == "200 " + body + "|200 hello|");
}

TEST_F(HTTPStreaming, ClosesAfterAnEarlyAnswer) {
  const auto refuse = [](Request&, Response& response) -> Task {
    response.status(403);
    co_return;
  };
  router.post("/early", refuse, {.stream_body = true});
  const std::string replies = rest(connect(post_head("/early", 1000) + head("GET /")));
  EXPECT_EQ(brief(replies), "403|");
  EXPECT_THAT(replies, HasSubstr("Connection: close"));
}

TEST_F(HTTPStreaming, EndsQuietlyWhenTheClientLeavesOrStopsReading) {
  router.get("/endless", reply_for_ever).post("/endless", reply_for_ever, {.stream_body = true});
  // With the second, the server has stopped reading by the time that the client leaves.
  for (const std::string& request :
       {head("GET /endless"), post("/endless", std::string(1 << 20, 'x')),
        post_head("/gather", 1)}) {
    for (const bool leaves : {true, false}) {
      HTTPClient& client = connect_directly();
      client.reads = false;
      send(client, request);
      EXPECT_EQ(server->connections(), 1U);
      if (leaves) {
        client.abort();
        settle();
      } else {
        pass(1h);
      }
      EXPECT_EQ(server->connections(), 0U) << request.substr(0, 15) << leaves;
    }
  }
}

TEST_F(HTTPStreaming, TellsAWaitingHandlerOfADisconnect) {
  router.get("/watch", [this](Request&, Response& response) -> Task {
    trace.emplace_back(response.disconnected() ? "early" : "waiting");
    co_await response.wait_disconnected();
    response.header("A", "b").send("bye");
    trace.emplace_back("told");
  });
  HTTPClient& half = connect(head("GET /watch"));
  await_trace(1);
  half.half_close();
  EXPECT_EQ(brief(rest(half)), "200 bye|");
  HTTPClient& gone = connect(head("GET /watch"));
  await_trace(3);
  gone.abort();
  await_trace(4);
  EXPECT_THAT(trace, ElementsAre("waiting", "told", "waiting", "told"));
}

}  // namespace
}  // namespace http_streaming_test
