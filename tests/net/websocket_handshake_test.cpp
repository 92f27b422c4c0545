// Which requests become WebSockets.

#include "support/websocket_test.hpp"

namespace websocket_handshake_test {
namespace {

using namespace test::ws;  // NOLINT(google-build-using-namespace)
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using WebSocketHandshake = WebSocketTest;

TEST_F(WebSocketHandshake, AnswersAHandshakeAndDeclinesExtensions) {
  const Client client =
      ask("/calls", handshake + "Sec-WebSocket-Extensions: permessage-deflate\r\n");
  EXPECT_THAT(client.head, StartsWith("HTTP/1.1 101"));
  EXPECT_THAT(client.head, HasSubstr("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  EXPECT_THAT(client.head, Not(HasSubstr("deflate")));
}

TEST_F(WebSocketHandshake, RefusesABadHandshake) {
  const Strings bad{"",
                    upgrade + version,
                    upgrade + nonce,
                    handshake + nonce,
                    upgrade + version + "Sec-WebSocket-Key: c2hvcnQ=\r\n",
                    "Upgrade: websocket\r\n" + version + nonce};
  for (const std::string& headers : bad) {
    EXPECT_THAT(ask("/calls", headers).head, StartsWith("HTTP/1.1 400")) << headers;
  }
  EXPECT_THAT(ask("/task", upgrade + nonce + "Sec-WebSocket-Version: 12\r\n").head,
              testing::AllOf(StartsWith("HTTP/1.1 426"), HasSubstr(version)));
  EXPECT_THAT(log.lines->all(), IsEmpty());
  options.max_message = 0;
  EXPECT_THAT(open().head, StartsWith("HTTP/1.1 500"));
}

TEST_F(WebSocketHandshake, ChecksTheOrigin) {
  const auto status = [&](const std::string& origin, const std::string& host = "example.com") {
    return ask("/calls", handshake + "Origin: " + origin + "\r\n", "", host).head.substr(9, 3);
  };
  for (const char* own : {"http://example.com", "HTTPS://Example.COM", "http://example.com:80"}) {
    EXPECT_EQ(status(own), "101") << own;
  }
  EXPECT_EQ(status("https://example.com", "EXAMPLE.com:443"), "101");
  EXPECT_EQ(status("http://[::1]", "[::1]:80"), "101");
  EXPECT_EQ(status("http://example.com", "example.com:443"), "403");
  for (const char* other : {"http://a.example.com", "http://example.com:81", "null", "",
                            "http://example.com.test", "example.com", "http://example.com@a"}) {
    EXPECT_EQ(status(other), "403") << other;
  }
  options.allowed_origins = {"https://App.test:443"};
  EXPECT_EQ(status("https://app.test"), "101");
  EXPECT_EQ(status("http://app.test"), "403");
  options.allowed_origins = {"*"};
  EXPECT_EQ(status("null"), "101");
}

TEST_F(WebSocketHandshake, ChoosesOnlyASubprotocolThatIsOffered) {
  options.subprotocols = {"v3", "v2", "v1"};
  const Client client = ask(
      "/calls", handshake + "Sec-WebSocket-Protocol: v1,V3\r\nsec-websocket-protocol: x, v2\r\n");
  EXPECT_THAT(client.head, HasSubstr("Sec-WebSocket-Protocol: v2\r\n"));
  EXPECT_EQ(client.echo->subprotocol(), "v2");
  EXPECT_THAT(ask("/calls", handshake + "Sec-WebSocket-Protocol: v\r\n").head,
              Not(HasSubstr("Protocol:")));
}

}  // namespace
}  // namespace websocket_handshake_test
