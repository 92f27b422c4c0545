// What a handler is told of a request.

#include "http/proxies.hpp"
#include "stream/descriptors.hpp"
#include "support/http_test.hpp"

namespace http_request_test {
namespace {

using test::head;
using test::HTTPClient;
using test::post;
using test::post_head;
using test::Request;
using test::Response;
using test::Task;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Cases = std::vector<std::pair<std::string, std::string>>;

using HTTPRequest = test::HTTPTest;

TEST_F(HTTPRequest, GivesItsPartsEvenAfterItsInputIsReused) {
  router.get("/parts", [this](Request& request, Response&) -> Task {
    co_await gate.wait();
    EXPECT_EQ(request.method(), "GET");
    EXPECT_EQ(request.target(), "/parts?a=1+%32&a=3&b&c%3d=%");
    EXPECT_EQ(request.path(), "/parts");
    EXPECT_EQ(request.host(), "h");
    EXPECT_EQ(request.query("a"), "1 2");
    EXPECT_EQ(request.query("b"), "");
    EXPECT_EQ(request.query("z"), std::nullopt);
    EXPECT_THAT(ioloop::net::parse_query(request.query_string()),
                ElementsAre(Pair("a", "1 2"), Pair("a", "3"), Pair("b", ""), Pair("c=", "%")));
    EXPECT_EQ(request.header("X-LIST"), "a, b");
    EXPECT_EQ(request.header("empty"), "");
    EXPECT_TRUE(request.header_has("x-list", "C"));
    EXPECT_EQ(request.headers().size(), 4U);
    EXPECT_THROW(static_cast<void>(request.param("none")), std::invalid_argument);
  });
  HTTPClient& client = connect_directly(
      head("GET /parts?a=1+%32&a=3&b&c%3d=%", "X-List: \ta, b \r\nEmpty:\r\nx-list:c\r\n"));
  EXPECT_EQ(ask(post("/echo", std::string(300, 'x'))).size(), 305U);
  gate.set();
  client.half_close();
  EXPECT_EQ(brief(rest(client)), "200 |");
}

TEST_F(HTTPRequest, SaysWhetherTheConnectionIsKept) {
  const std::string old = "GET / HTTP/1.0\r\n";
  for (const std::string& last :
       {head("GET /", "Connection: close\r\n"), head("GET /", "Connection: TE, Close\t\r\n"),
        old + "\r\n", old + "Proxy-Connection: keep-alive\r\n\r\n"}) {
    const std::string replies = talk(last + head("GET /"));
    EXPECT_EQ(brief(replies), "200 hello|") << last;
    EXPECT_THAT(replies, HasSubstr("Connection: close\r\n"));
  }
  const std::string replies = talk(old + "Connection: Keep-Alive\r\n\r\n" + head("GET /"));
  EXPECT_EQ(brief(replies), "200 hello|200 hello|");
  EXPECT_THAT(replies, HasSubstr("Connection: keep-alive\r\n"));
}

TEST_F(HTTPRequest, IsAskedToContinueOnlyIfItsBodyIsWanted) {
  options.max_body = 3;
  router.post("/no", [](Request&, Response&) -> Task { co_return; }, {.stream_body = true});
  const std::string expect = "Expect: 100-Continue\r\n";
  for (const char* path : {"/echo", "/task", "/gather"}) {
    HTTPClient& client = connect(post_head(path, 3, expect));
    await_text(client, "HTTP/1.1 100 Continue\r\n\r\n");
    send(client, "abc" + post_head(path, 4, expect));
    EXPECT_EQ(brief(rest(client)), "100|200 abc|413|");
  }
  EXPECT_EQ(brief(rest(connect(post_head("/none", 3, expect)))), "404|");
  EXPECT_EQ(brief(rest(connect(post_head("/no", 3, expect)))), "200 |");
}

TEST_F(HTTPRequest, BelievesOnlyTrustedProxies) {
  options.trusted_proxies = {"127.0.0.1", "10.0.0.0/8", "fd00::/8"};
  router.get("/who", [](Request& request, Response& response) {
    response.send(request.client_address().to_string() + (request.is_secure() ? " secure" : ""));
  });
  const Cases cases = {
      {"", "127.0.0.1"},
      {"X-Forwarded-For: 192.0.2.9, 192.0.2.1, 10.1.1.1\r\n", "192.0.2.1"},
      {"X-Forwarded-For: 192.0.2.9\r\nX-Forwarded-For: 192.0.2.1:80, fd00::1\r\n", "192.0.2.1"},
      {"X-Forwarded-For: [2001:db8::1]:80\r\n", "2001:db8::1"},
      {"X-Forwarded-For: 192.0.2.9, junk, 10.1.1.1\r\n", "10.1.1.1"},
      {"X-Forwarded-Proto: http, HTTPS\r\n", "127.0.0.1 secure"},
      {"X-Forwarded-Proto: https, http\r\n", "127.0.0.1"},
  };
  for (const auto& [headers, expected] : cases) {
    EXPECT_EQ(ask(head("GET /who", headers)), "200 " + expected + "|");
  }
  HTTPClient& stranger = connect_directly(
      head("GET /who", "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\n"));
  await_text(stranger, "\r\n\r\n0.0.0.0");
}

TEST_F(HTTPRequest, BelievesAProxyOnAUnixSocketButNotOneOfAnotherFamily) {
  options.trusted_proxies = {"unix"};
  router.get("/who", [](Request& request, Response& response) {
    response.send(request.client_address().to_string());
  });
  const std::string request = head("GET /who", "X-Forwarded-For: 192.0.2.1\r\n");
  await_text(connect_directly(request), "\r\n\r\n192.0.2.1");
  EXPECT_EQ(ask(request), "200 127.0.0.1|");

  namespace detail = ioloop::net::detail;
  sockaddr_storage guest{};
  guest.ss_family = AF_VSOCK;
  EXPECT_FALSE(
      detail::TrustedProxies(options.trusted_proxies).include(detail::identify_peer(-1, guest)));
}

}  // namespace
}  // namespace http_request_test
