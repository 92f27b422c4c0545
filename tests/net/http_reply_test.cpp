// A reply's head and framing.

#include "support/http_test.hpp"

namespace http_reply_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::HTTPError;
using test::head;
using test::HTTPClient;
using test::reply_for_ever;
using test::reply_in_pieces;
using test::Request;
using test::Response;
using test::Task;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const std::string ok_text = "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n";

using HTTPReply = test::HTTPTest;

TEST_F(HTTPReply, HasADateItsHeadersAndALength) {
  router.get("/made", [](Request&, Response& response) {
    response.status(201).header("A", "b").header("Connection", "close").send("{}", "text/json");
    EXPECT_THROW(response.send(), std::logic_error);
    EXPECT_THROW(response.status(200), std::logic_error);
  });
  HTTPClient& client = connect(head("GET /made"));
  EXPECT_EQ(rest(client),
            "HTTP/1.1 201 Created\r\nContent-Type: text/json\r\nContent-Length: 2\r\n"
            "Connection: close\r\nA: b\r\n\r\n{}");
  EXPECT_THAT(client.received,
              testing::ContainsRegex("\r\nDate: ..., .. ... 2... ..:..:.. GMT\r\n"));
}

TEST_F(HTTPReply, IsChunkedOnlyWithoutALengthAndNeverForHttp10) {
  router.get("/pieces", reply_in_pieces);
  EXPECT_EQ(talk(head("GET /pieces")),
            ok_text + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
  EXPECT_EQ(ask(head("GET /pieces?length=3") + head("GET /")), "200 abc|200 hello|");
  EXPECT_EQ(rest(connect("GET /pieces HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")),
            ok_text + "Connection: close\r\n\r\nabc");
}

TEST_F(HTTPReply, HasNoBodyForHead204Or304) {
  router.get("/endless", reply_for_ever).add("HEAD", "/spared", [](Request&, Response&) {});
  router.get("/status/{code}", [](Request& request, Response& response) {
    response.status(std::stoi(std::string(request.param("code")))).send("dropped");
  });
  EXPECT_EQ(talk(head("HEAD /") + head("HEAD /endless") + head("HEAD /spared") +
                 head("GET /status/204") + head("GET /status/304")),
            ok_text + "Content-Length: 5\r\n\r\n" + ok_text +
                "\r\nHTTP/1.1 200 OK\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n"
                "HTTP/1.1 304 Not Modified\r\n\r\n");
}

TEST_F(HTTPReply, IsAbortedIfItDoesNotMatchItsLength) {
  router.get("/pieces", reply_in_pieces);
  EXPECT_EQ(ask(head("GET /pieces?length=1") + head("GET /")), "500|200 hello|");
  for (const std::string length : {"2", "4"}) {
    HTTPClient& client = connect(head("GET /pieces?length=" + length) + head("GET /"));
    run_until([&] {
      pass(100ms);  // An abort waits for the client's acknowledgement, and looks by a timer.
      return client.ended;
    });
    EXPECT_THAT(client.received, EndsWith("\r\n\r\nab"));
    EXPECT_TRUE(client.was_reset);
  }
  expected_reports = 3;
}

TEST_F(HTTPReply, CannotBeSplitByAHeader) {
  router.get("/split", [](Request&, Response& response) {
    for (const char* bad : {"a\r\nB: c", "a\nb", "a\rb", "a\x7F"}) {
      EXPECT_THROW(response.header("A", bad), std::invalid_argument);
      EXPECT_THROW(response.header(bad, "b"), std::invalid_argument);
      EXPECT_THROW(response.send("x", bad), std::invalid_argument);
    }
    EXPECT_THROW(response.header("", "b"), std::invalid_argument);
    EXPECT_THROW(response.header("Transfer-Encoding", "chunked"), std::invalid_argument);
    EXPECT_THROW(response.header("Content-Length", "-1"), std::invalid_argument);
    EXPECT_THROW(response.status(100), std::invalid_argument);
  });
  EXPECT_EQ(talk(head("GET /split")), "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
}

TEST_F(HTTPReply, IsLeftAsItWasByASendThatIsTooLong) {
  options.server.stream.max_write_buffer = 1 << 20;
  router.get("/long", [](Request& request, Response& response) -> Task {
    if (request.query("begun")) {
      co_await response.write("a");
    }
    EXPECT_THROW(response.send(std::string(2 << 20, 'x')), std::system_error);
    response.send("b");
  });
  EXPECT_EQ(ask(head("GET /long")), "200 b|");
  EXPECT_THAT(talk(head("GET /long?begun")), EndsWith("\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"));
}

TEST_F(HTTPReply, TellsOfAnHTTPErrorButNothingOfAnyOther) {
  const auto fail = [](Request& request, Response& response) {
    response.header("A", "secret");
    if (const auto reason = request.query("refuse")) {
      throw HTTPError(403, "no", {{"Reason", *reason}});
    }
    throw std::runtime_error("secret");
  };
  router.get("/plain", fail).get("/task", [fail](Request& request, Response& response) -> Task {
    fail(request, response);
    co_return;
  });
  for (const std::string line : {"GET /plain", "GET /task"}) {
    const std::string replies =
        talk(head(line) + head(line + "?refuse=x") + head(line + "?refuse=%0A") + head("GET /"));
    EXPECT_EQ(brief(replies), "500|403|500|200 hello|");
    EXPECT_THAT(replies, HasSubstr("Reason: x\r\n\r\nno"));
    EXPECT_THAT(replies, Not(HasSubstr("secret")));
  }
  EXPECT_THAT(log.lines->all().front(), HasSubstr("secret"));
  expected_reports = 4;
}

}  // namespace
}  // namespace http_reply_test
