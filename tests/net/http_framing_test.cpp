// Which bytes make a request, and which are refused.

#include <random>

#include "support/http_test.hpp"

namespace http_framing_test {
namespace {

using namespace std::string_literals;
using test::head;
using test::HTTPClient;
using test::post;
using test::post_chunks;
using test::post_head;
using Cases = std::vector<std::pair<std::string, std::string>>;

class HTTPFraming : public test::HTTPTest {
 protected:
  /// What `text` gets when it comes in pieces of at most `longest` bytes.
  std::string ask_in_pieces(std::string_view text, std::size_t longest) {
    HTTPClient& client = connect_directly();
    while (!text.empty() && !client.ended) {
      const std::string_view piece = text.substr(0, 1 + random() % longest);
      send(client, piece);
      text.remove_prefix(piece.size());
    }
    client.half_close();
    const std::string replies = rest(client);
    client.socket = {};
    return brief(replies);
  }

  /// A refusal must be the last reply, and anything else must leave the next request readable.
  void expect(const std::string& request, const std::string& reply) {
    SCOPED_TRACE(testing::PrintToString(request));
    const std::string text = request + head("GET /");
    const std::string replies = reply + (reply.starts_with("200") ? "|200 hello|" : "|");
    EXPECT_EQ(ask(text), replies);
    EXPECT_EQ(ask_in_pieces(text, 1), replies);
    EXPECT_EQ(ask_in_pieces(text, 24), replies);
  }

  std::minstd_rand random{1};
};

TEST_F(HTTPFraming, TakesTheHabitsOfRealClients) {
  expect("GET / HTTP/1.1\nHost: h\nEmpty:\n\n", "200 hello");
  expect("GET / HTTP/1.1\r\nHost: h\r\n\n", "200 hello");
  expect("\r\n\n" + post("/echo", "a\nb") + "\r\n", "200 a\nb");
  expect("POST /task HTTP/1.1\nHost: h\nContent-Length: 2\n\n\r\n", "200 \r\n");
  expect(head("GET /?q=\xC3\xA9", "Name: \xC3\xA9\r\n"), "200 hello");
  expect(post_head("/echo", 2, "Connection: Upgrade\r\nUpgrade: h2c\r\n") + "ab", "200 ab");
  expect(head("POST /echo", "transfer-encoding: CHUNKED \r\n") + "1\r\na\r\n0\r\n\r\n", "200 a");
  expect(head("POST /gather"), "200 ");
}

TEST_F(HTTPFraming, RefusesBadRequestLines) {
  const Cases cases = {
      {"GET /", "400"},
      {"GET / HTTP/0.9", "400"},
      {"GET / RTSP/1.0", "400"},
      {"GET / HTTP/1.1 ", "400"},
      {"GET / HTTP/1.1\rA: b", "400"},
      {"GET / http/1.1", "400"},
      {"get / HTTP/1.1", "400"},
      {" GET / HTTP/1.1", "400"},
      {"GET /a b HTTP/1.1", "400"},
      {"GET /\0 HTTP/1.1"s, "400"},
      {"GET a HTTP/1.1", "400"},
      {"GET * HTTP/1.1", "400"},
      {"GET ftp://h/ HTTP/1.1", "400"},
      {"GET http://u@h/ HTTP/1.1", "400"},
      {"\x16\x03\x01", "400"},
      {"BREW / HTTP/1.1", "501"},
      {"GETS / HTTP/1.1", "501"},
      {"CONNECT h:1 HTTP/1.1", "501"},
      {"GET / HTTP/2.0", "505"},
      {"PRI * HTTP/2.0\r\n\r\nSM\r\n", "505"},
  };
  for (const auto& [line, status] : cases) {
    expect(line + "\r\nHost: h\r\n\r\n", status);
  }
}

TEST_F(HTTPFraming, RefusesAmbiguousHeaders) {
  for (const char* headers : {"Content-Length: 5\r\nTransfer-Encoding: chunked",
                              "Transfer-Encoding: chunked\r\nContent-Length: 5",
                              "Transfer-Encoding:\r\nContent-Length: 5",
                              "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
                              "Transfer-Encoding: gzip, chunked",
                              "Transfer-Encoding: chunked, identity",
                              "Transfer-Encoding: xchunked",
                              "Transfer-Encoding: \vchunked",
                              "Transfer-Encoding : chunked",
                              "Transfer-Encoding:\r\n chunked",
                              "Content-Length: 5\r\nContent-Length: 6",
                              "Content-Length: 5, 5",
                              "Content-Length: +5",
                              "Content-Length: -5",
                              "Content-Length: 0x5",
                              "Content-Length:",
                              "Content-Length:\r\n 5",
                              "Content-Length: 18446744073709551621",
                              "A: b\r\n c",
                              "A: b\r\n ",
                              "A:\r\n \r\nB: c",
                              "A: b\rContent-Length: 5",
                              "A: \x01",
                              "A b: c",
                              ": b",
                              "A",
                              "Host: h"}) {
    expect(head("POST /echo", headers + "\r\n"s) + "0\r\n\r\n", "400");
  }
  expect("GET / HTTP/1.1\r\n\r\n", "400");
  expect("GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", "400");
  expect("POST /echo HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400");
  expect(head("GET /", "Expect: more\r\n"), "417");
}

TEST_F(HTTPFraming, TakesChunksWithExtensionsAndTrailers) {
  for (const char* path : {"/echo", "/task", "/gather"}) {
    expect(post_chunks(path, "0\r\n\r\n"), "200 ");
    expect(post_chunks(path, "00A\r\n01234\r\n789\r\n1\r\n!\r\n000\r\n\r\n"), "200 01234\r\n789!");
    expect(post_chunks(path, "1;a=b;c ; d = \"\\\";\"\r\nx\r\n0;e\r\n\r\n"), "200 x");
    expect(post_chunks(path, "1\r\nx\r\n0\r\nA: b\r\nC:\r\nContent-Length: 3\r\n\r\n"), "200 x");
  }
}

TEST_F(HTTPFraming, RefusesBadChunks) {
  for (const char* path : {"/echo", "/gather"}) {
    for (const char* line : {"",           " 1",         "1 ",
                             "1 1",        "+1",         "-1",
                             "0x1",        "g",          "1\r",
                             "1\n",        "1;",         "1;a\nb",
                             "1;a\rb",     "1;a=",       "1;=b",
                             "1;a=\"\n\"", "1;a=\"\r\"", "1;a=\"b",
                             R"(1;a="\")", "1;a=\"b\"c", "10000000000000001"}) {
      expect(post_chunks(path, line + "\r\nx\r\n0\r\n\r\n"s), "400");
    }
    for (const char* end : {"\n0\r\n\r\n", "\r0\r\n\r\n", "yz0\r\n\r\n", "y\r\n0\r\n\r\n",
                            "\r\n0\n\r\n", "\r\n0\r\n\n", "\r\n0\r\nA: b\n\r\n",
                            "\r\n0\r\nA: b\r\n c\r\n\r\n", "\r\n0\r\n: b\r\n\r\n",
                            "\r\n0\r\nA : b\r\n\r\n", "\r\n0\r\nA:\rb\r\n\r\n", "\r\n0\r\n"}) {
      expect(post_chunks(path, "1\r\nx"s + end), "400");
    }
  }
}

TEST_F(HTTPFraming, RefusesARequestThatIsCutShort) {
  for (const std::string& text : {post("/echo", "abc"), post("/gather", "abc"),
                                  post_chunks("/task", "1\r\nx\r\n0\r\n\r\n")}) {
    for (std::size_t size = 1; size < text.size(); ++size) {
      EXPECT_EQ(ask(text.substr(0, size)), "400|") << text.substr(0, size);
    }
  }
}

TEST_F(HTTPFraming, GivesTheSameRepliesHoweverDamagedInputIsSplit) {
  const std::string whole = head("GET /?a", "A:\r\nConnection: keep-alive\r\n") +
                            post_chunks("/gather", "2;a=b\r\nxy\r\n0\r\nA: b\r\n\r\n") +
                            post("/task", "abc") + head("GET /");
  const std::string_view damage = "\r\n \t:;0a\"\x80";
  for (int round = 0; round < 300; ++round) {
    std::string text = whole;
    const std::size_t at = random() % text.size();
    const std::size_t removed = random() % 2;
    text.replace(at, removed, 1, damage[random() % damage.size()]);
    // Only a body that is all there can be skipped, to keep the connection.
    if (const std::string replies = ask(text); replies.find("404") == std::string::npos) {
      EXPECT_EQ(ask_in_pieces(text, 16), replies) << testing::PrintToString(text);
    }
  }
}

TEST_F(HTTPFraming, HoldsEachLimitAtItsEdge) {
  options = {.max_target = 20, .max_head = 100, .max_headers = 3, .max_body = 4};
  router.post("/more", gather, {.stream_body = true, .max_body = 5});
  const auto filler = [](std::size_t size) { return std::string(size, 'x'); };
  expect(head("GET /?" + filler(18)), "200 hello");
  expect(head("GET /?" + filler(19)), "414");
  expect(head("GET /?" + filler(200)), "414");
  const std::size_t room = 100 - head("GET /", "A: \r\n").size();
  expect(head("GET /", "A: " + filler(room) + "\r\n"), "200 hello");
  expect(head("GET /", "A: " + filler(room + 1) + "\r\n"), "431");
  expect(head("GET /", "A: 1\r\nB: 2\r\n"), "200 hello");
  expect(head("GET /", "A: 1\r\nB: 2\r\nC: 3\r\n"), "431");
  expect(post("/more", "12345") + post("/echo", "1234"), "200 12345|200 1234");
  expect(post("/more", "123456"), "413");
  for (const char* path : {"/echo", "/gather"}) {
    expect(post(path, "12345"), "413");
    expect(post_chunks(path, "3\r\n123\r\n1\r\n4\r\n0\r\n\r\n"), "200 1234");
    expect(post_chunks(path, "3\r\n123\r\n2\r\n"), "413");
    expect(post_chunks(path, "1\r\n1\r\nffffffffffffffff\r\n"), "413");
    expect(post_chunks(path, "0;" + filler(96) + "\r\n\r\n"), "200 ");
    expect(post_chunks(path, "0;" + filler(97) + "\r\n\r\n"), "431");
    expect(post_chunks(path, "0\r\nA:\r\nB:" + filler(90) + "\r\n\r\n"), "200 ");
    expect(post_chunks(path, "0\r\nA:\r\nB:" + filler(91) + "\r\n\r\n"), "431");
  }
}

TEST_F(HTTPFraming, DeliversARefusalToAClientThatIsStillSending) {
  options.max_body = 10;
  HTTPClient& client = connect();
  client.reads = false;
  send(client, post("/echo", std::string(8 << 20, 'x')));
  run_until([&] { return client.unsent.empty(); });
  EXPECT_EQ(brief(rest(client)), "413|");
}

}  // namespace
}  // namespace http_framing_test
