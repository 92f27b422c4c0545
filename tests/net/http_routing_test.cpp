// How a request finds its handler.

#include "support/http_test.hpp"

namespace http_routing_test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ioloop::net::Router;
using test::head;
using test::pattern;
using test::post;
using test::post_chunks;
using test::post_head;
using test::Request;
using test::Response;
using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

// Answers with `name` and the values of the parameters.
auto says(const std::string& name, const std::vector<std::string>& parameters = {}) {
  return [=](Request& request, Response& response) {
    std::string text = name;
    for (const std::string& parameter : parameters) {
      text.append(" ").append(request.param(parameter));
    }
    response.send(text);
  };
}

using HTTPRouting = test::HTTPTest;

TEST_F(HTTPRouting, PrefersLiteralsFromTheLeftAndDecodesSegments) {
  router.get("/a/{rest...}", says("rest", {"rest"}))
      .get("/a/{x}", says("one", {"x"}))
      .get("/a/b", says("literal"))
      .get("/a/{x}/c", says("deep", {"x"}))
      .get("/{x}/b/d", says("left", {"x"}))
      .get("/caf\xC3\xA9", says("utf-8"))
      .post("/a/p", says("post"));
  const Cases cases = {
      {"/a/b", "200 literal|"},
      {"/a/%62?q", "200 literal|"},
      {"/a/z", "200 one z|"},
      {"/a/x%2Fy+%00%zz%4", "200 one x/y+\0%zz%4|"s},
      {"/a/b/c", "200 deep b|"},
      {"/a/b/d", "200 rest b/d|"},
      {"/z/b/d", "200 left z|"},
      {"/a/", "200 rest |"},
      {"/a//c", "200 rest /c|"},
      {"/a/p", "200 one p|"},
      {"/caf%c3%a9", "200 utf-8|"},
      {"/caf\xC3\xA9", "200 utf-8|"},
      {"http://x", "200 hello|"},
      {"HTTP://x:1/a/b", "200 literal|"},
      {"/a", "404|"},
      {"/a%2Fb", "404|"},
      {"//", "404|"},
  };
  for (const auto& [target, expected] : cases) {
    EXPECT_EQ(ask(head("GET " + target)), expected) << target;
  }
}

TEST_F(HTTPRouting, ListsMethodsAndKeepsTheConnection) {
  router.add("PUT", "/{name}", says("put"));
  EXPECT_THAT(talk(head("GET /echo")), HasSubstr("Allow: OPTIONS, POST, PUT\r\n"));
  EXPECT_EQ(talk(head("OPTIONS /")),
            "HTTP/1.1 204 No Content\r\nAllow: GET, HEAD, OPTIONS\r\n\r\n");
  EXPECT_EQ(ask(post("/", "abc") + head("GET /a/b") + head("OPTIONS *") + head("GET /")),
            "405|404|200 |200 hello|");
}

TEST_F(HTTPRouting, NeverTakesAnUnwantedBodyForARequest) {
  EXPECT_EQ(ask(post("/none", head("GET /"))), "404|");
  EXPECT_EQ(ask(post_head("/none", 1000) + head("GET /")), "404|");
  EXPECT_EQ(ask(post_chunks("/none", head("GET /"))), "404|");
}

TEST_F(HTTPRouting, RefusesBadRoutesAndOptions) {
  for (const char* pattern : {"", "a", "/a?b", "/{", "/{}", "/{...}", "/a{b}", "/{a}b", "/{a b}",
                              "/{a...}/b", "/{a}/{a}", "/gated"}) {
    EXPECT_THROW(router.get(pattern, says("")), std::invalid_argument) << pattern;
  }
  EXPECT_THROW(router.add("get", "/x", says("")), std::invalid_argument);
  EXPECT_THROW(router.add("CONNECT", "/x", says("")), std::invalid_argument);
  EXPECT_THROW(router.post("/x", says(""), {.stream_body = true}), std::invalid_argument);
  for (const ioloop::net::HTTPOptions& bad :
       std::vector<ioloop::net::HTTPOptions>{{.max_head = 0},
                                             {.idle_timeout = 0s},
                                             {.trusted_proxies = {"10.0.0.0/33"}},
                                             {.trusted_proxies = {"proxy"}}}) {
    EXPECT_THROW(ioloop::net::HTTPServer(loop, Router(), bad), std::invalid_argument);
  }
}

}  // namespace
}  // namespace http_routing_test
