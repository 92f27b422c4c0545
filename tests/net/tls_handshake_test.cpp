// Handshakes that begin in mid-stream, and those that go wrong.

#include <ioloop/net/tcp_client.hpp>
#include <ioloop/net/tcp_server.hpp>

#include "support/tls_test.hpp"

namespace tls_handshake_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::Error;
using ioloop::net::IOStream;
using test::fails_with;
using test::ok;
using test::PlainOpenSSL;
using test::says;
using test::Task;
using test::throws_saying;
using testing::IsEmpty;
using testing::Throws;

using TLSHandshake = test::TLSTest;

TEST_F(TLSHandshake, StartsInTheMiddleOfAStream) {
  connect();
  client.send("STARTTLS\r\n");
  EXPECT_EQ(run(server.read_until("\r\n")), "STARTTLS\r\n");
  server.send("220 Go ahead\r\n");
  begin(server, authority.server_context());
  EXPECT_EQ(run(client.read_until("\r\n")), "220 Go ahead\r\n");
  run(client.start_tls(authority.client_context(), "localhost"));
  EXPECT_EQ(finish(), ok);
  expect_both_ways();
}

TEST_F(TLSHandshake, AHelloThatIsBufferedAlreadyIsUsed) {
  connect();
  client.send("STARTTLS\r\n");
  begin(client, authority.client_context(), "localhost");
  run(server.fill(11));
  server.consume(10);
  run(server.start_tls(authority.server_context()));
  EXPECT_EQ(finish(), ok);
  expect_both_ways();
}

TEST_F(TLSHandshake, ClearTextInjectedBeforeTheHandshakeIsNeverRead) {
  connect();
  const std::string commands = "STARTTLS\r\nMAIL FROM:<mallory>\r\n";
  client.send(commands);
  run(server.fill(commands.size()));
  EXPECT_EQ(run(server.read_until("\r\n")), "STARTTLS\r\n");
  EXPECT_THAT(upgrade(authority.server_context(), authority.client_context()).server,
              says("other than TLS"));
  EXPECT_THAT([&] { run(server.read_some(100)); }, Throws<std::system_error>());
}

TEST_F(TLSHandshake, CannotBeStartedTwice) {
  establish();
  EXPECT_THAT([&] { run(server.start_tls(authority.server_context())); },
              fails_with(Error::stream_busy));
  expect_both_ways();
}

TEST_F(TLSHandshake, ASilentPeerTimesOut) {
  connect(test::make_tcp_pair(), {.handshake_timeout = 20ms});
  begin(server, authority.server_context());
  EXPECT_EQ(finish(), test::timed_out);
  EXPECT_TRUE(server.closed());
}

TEST_F(TLSHandshake, GarbageInPlaceOfAHandshakeIsNamed) {
  const auto greet = [&](std::string_view text) {
    connect();
    client.send(text);
    client.shutdown();
    begin(server, authority.server_context());
    return finish();
  };
  EXPECT_THAT(greet("GET / HTTP/1.1\r\n\r\n"), says("plain HTTP"));
  EXPECT_THAT(greet("SSH-2.0-OpenSSH\r\n"), says("other than TLS"));
  EXPECT_EQ(greet(""), Error::truncated);
  EXPECT_EQ(greet("\x16\x03\x01"), Error::truncated);

  connect();
  server.send("HTTP/1.1 400 Bad Request\r\n\r\n");
  begin(client, authority.client_context(), "localhost");
  EXPECT_THAT(finish(), says("other than TLS"));
}

TEST_F(TLSHandshake, ErrorsThatOtherCodeLeftInOpenSSLAreNotMistakenForOurs) {
  const PlainOpenSSL peer = plain_client(TLS1_3_VERSION);
  const std::string record = peer.seal("text");
  run(client.write(record.substr(0, 9)));
  ERR_raise(ERR_LIB_USER, ERR_R_INTERNAL_ERROR);
  server.set_deadline(20ms);
  EXPECT_THAT([&] { run(server.read_some(4)); }, fails_with(test::timed_out));
  server.set_deadline(ioloop::TimePoint::max());
  client.send(record.substr(9));
  EXPECT_EQ(run(server.read_some(4)), "text");
}

TEST_F(TLSHandshake, AServerGoesOnAfterFailedHandshakesAndLogsNothing) {
  int handled = 0;
  ioloop::net::TCPServer listener(loop,
                                  [&](IOStream stream) -> Task {
                                    ++handled;
                                    const std::string line = co_await stream.read_until("\n");
                                    co_await stream.write(line);
                                  },
                                  {.tls = authority.server_context()});
  const std::uint16_t port = listener.listen(0);
  const ioloop::net::TCPClient dialler(loop);
  const auto dial = [&] { client = run(dialler.connect("127.0.0.1", port)); };

  dial();
  client.close();
  dial();
  run(client.write("GET / HTTP/1.1\r\n\r\n"));
  EXPECT_THAT([&] { run(client.read_bytes(1000)); }, Throws<std::system_error>());
  dial();
  EXPECT_THAT([&] { run(client.start_tls(authority.client_context(), "other.test")); },
              throws_saying("hostname mismatch"));
  dial();
  run(client.write("\x16\x03"));
  client.abort();

  dial();
  run(client.start_tls(authority.client_context(), "localhost"));
  client.send("hello\n");
  EXPECT_EQ(run(client.read_until_close()), "hello\n");
  client.close();
  EXPECT_EQ(run(listener.drain(test::patience)), 0U);
  EXPECT_EQ(handled, 1);
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

}  // namespace
}  // namespace tls_handshake_test
