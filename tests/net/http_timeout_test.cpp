// How long a client may take.

#include <ioloop/with_timeout.hpp>

#include "support/http_test.hpp"

namespace http_timeout_test {
namespace {

using namespace std::chrono_literals;
using test::head;
using test::HTTPClient;
using test::post;
using test::post_head;
using test::Request;
using test::Response;
using test::Task;
using testing::HasSubstr;
using testing::Not;

using HTTPTimeout = test::HTTPTest;

TEST_F(HTTPTimeout, ClosesAnIdleConnectionDespiteBlankLines) {
  HTTPClient& unused = connect_directly();
  HTTPClient& used = connect_directly();
  pass(74s);
  EXPECT_FALSE(unused.ended);
  send(used, head("GET /"));
  pass(74s);
  EXPECT_EQ(rest(unused), "");
  send(used, "\r\n");
  EXPECT_FALSE(used.ended);
  pass(1s);
  EXPECT_EQ(brief(rest(used)), "200 hello|");
}

TEST_F(HTTPTimeout, GivesEachConnectionItsOwnIdleTime) {
  HTTPClient& first = connect_directly();
  pass(10s);
  HTTPClient& second = connect_directly();
  HTTPClient& busy = connect_directly(head("GET /gated"));
  pass(10s);
  send(first, post("/task", ""));
  pass(65s);
  EXPECT_TRUE(second.ended && !first.ended);
  pass(10s);
  EXPECT_TRUE(first.ended);
  gate.set();
  pass(74s);
  EXPECT_FALSE(busy.ended);
  pass(1s);
  EXPECT_EQ(brief(rest(busy)), "200 late|");
}

TEST_F(HTTPTimeout, CountsAHeadFromItsFirstByte) {
  HTTPClient& client = connect_directly();
  pass(70s);
  send(client, "GET");
  pass(29s);
  send(client, " / HTTP/1.1\r\n");
  EXPECT_FALSE(client.ended);
  pass(1s);
  EXPECT_EQ(brief(rest(client)), "408|");
}

TEST_F(HTTPTimeout, RefusesABodyThatPausesOrTrickles) {
  for (const char* path : {"/echo", "/gather"}) {
    HTTPClient& paused = connect_directly(post_head(path, 5000) + std::string(4000, 'x'));
    HTTPClient& trickling = connect_directly(post_head(path, 5000));
    HTTPClient& steady = connect_directly(post_head(path, 100'000));
    for (int step = 1; step <= 20; ++step) {
      pass(10s);
      EXPECT_EQ(paused.ended, step >= 6);
      EXPECT_EQ(trickling.ended, step >= 7);
      send(trickling, "x");
      send(steady, std::string(5000, 'x'));
    }
    EXPECT_EQ(brief(rest(paused)) + brief(rest(trickling)), "408|408|");
    EXPECT_THAT(steady.received, testing::StartsWith("HTTP/1.1 200"));
  }
}

TEST_F(HTTPTimeout, IsNotPutOffByAHandlerThatCancelsItsReads) {
  const auto poll = [](Request& request, Response& response) -> Task {
    while (!response.disconnected()) {
      try {
        co_await ioloop::with_timeout(7s, request.read_body());
      } catch (const std::system_error& error) {
        EXPECT_EQ(error.code(), test::timed_out);
      }
    }
  };
  router.post("/poll", poll, {.stream_body = true});
  HTTPClient& client = connect_directly(post_head("/poll", 1));
  pass(60s);
  EXPECT_EQ(brief(client.received), "408|");
}

TEST_F(HTTPTimeout, DoesNotBlameTheClientForASlowHandler) {
  const auto slow = [this](Request& request, Response& response) -> Task {
    co_await gate.wait();
    co_await gather(request, response);
  };
  router.post("/slow", slow, {.stream_body = true});
  HTTPClient& uploader = connect_directly(post_head("/slow", 2));
  HTTPClient& pipeliner = connect_directly(head("GET /gated") + "GET / HT");
  pass(1h);
  gate.set();
  pass(29s);
  send(uploader, "ab");
  send(pipeliner, "TP/1.0\r\n\r\n");
  EXPECT_EQ(brief(uploader.received), "200 ab|");
  EXPECT_EQ(brief(rest(pipeliner)), "200 late|200 hello|");
  EXPECT_THAT(uploader.received, Not(HasSubstr("close")));
}

}  // namespace
}  // namespace http_timeout_test
