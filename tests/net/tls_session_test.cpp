// After the handshake: records, the protocol's own messages, and endings.

#include <sys/ioctl.h>
#include <sys/socket.h>

#include "support/handshake_records.hpp"
#include "support/tls_test.hpp"

namespace tls_session_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::Certificate;
using ioloop::net::Error;
using ioloop::net::TLSContext;
using test::fails_with;
using test::ok;
using test::PlainOpenSSL;
using test::Task;
using test::throws_saying;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Side = PlainOpenSSL::Side;

using TLSSession = test::TLSTest;

TEST_F(TLSSession, EitherSideCanFinishFirstAndStillRead) {
  for (const auto& [first, second] : {std::pair(&client, &server), std::pair(&server, &client)}) {
    establish();
    first->send("request");
    first->shutdown();
    EXPECT_EQ(run(second->read_until_close()), "request");
    const std::string reply(300'000, 'r');
    second->send(reply);
    second->close();
    EXPECT_EQ(run(first->read_until_close()), reply);
  }
}

TEST_F(TLSSession, AnEndWithoutCloseNotifyIsTruncation) {
  const PlainOpenSSL peer = plain_client(TLS1_3_VERSION);
  client.send(peer.seal("whole"));
  client.send(peer.seal("cut short").substr(0, 12));
  client.shutdown();
  EXPECT_THAT([&] { run(server.read_until_close()); }, fails_with(Error::truncated));
  EXPECT_EQ(run(server.read_some(100)), "whole");
  EXPECT_THAT([&] { run(server.read_some(100)); }, fails_with(Error::truncated));
}

TEST_F(TLSSession, AResetIsNotCalledTruncation) {
  establish();
  expect_both_ways();
  client.abort();
  EXPECT_THAT([&] { run(server.read_some(1)); }, fails_with(asio::error::connection_reset));
}

TEST_F(TLSSession, AClientMayWriteAndLeaveBeforeTheServersLastFlight) {
  connect(test::make_socket_pair());
  PlainOpenSSL peer(client, Side::client, TLS1_3_VERSION);
  begin(server, authority.server_context());
  run(peer.handshake());
  client.send(peer.seal("note"));
  client.send(peer.close_notify());
  client.close();
  EXPECT_EQ(finish(), ok);
  EXPECT_EQ(run(server.read_until_close()), "note");
}

TEST_F(TLSSession, KeyUpdatesPassUnnoticed) {
  PlainOpenSSL peer = plain_client(TLS1_3_VERSION);
  for (int i = 0; i < 3; ++i) {
    SSL_key_update(peer.ssl(), SSL_KEY_UPDATE_REQUESTED);
    client.send(peer.seal("ping"));
    EXPECT_EQ(run(server.read_bytes(4)), "ping");
    server.send("pong");
    EXPECT_EQ(run(peer.read()), "pong");
  }
}

TEST_F(TLSSession, AFloodOfKeyUpdatesLetsOtherWorkRun) {
  const PlainOpenSSL peer = plain_client(TLS1_3_VERSION);
  for (int i = 0; i < 1000; ++i) {
    SSL_key_update(peer.ssl(), SSL_KEY_UPDATE_REQUESTED);
    SSL_do_handshake(peer.ssl());
  }
  run(client.write(peer.seal("after")));
  std::string text;
  server.read_bytes(5, [&](std::error_code error, const std::string& got) {
    text = error ? error.message() : got;
  });
  int turns = 0;
  test::run_turns_until(loop, [&] { return ++turns, !text.empty(); });
  EXPECT_EQ(text, "after");
  EXPECT_GT(turns, 20);
}

TEST_F(TLSSession, RenegotiationIsRefused) {
  PlainOpenSSL peer = plain_client(TLS1_2_VERSION);
  server.read_some(1, [](std::error_code, const std::string&) {});
  SSL_renegotiate(peer.ssl());
  EXPECT_THAT([&] { run(peer.handshake()); },
              ThrowsMessage<std::runtime_error>(HasSubstr("no renegotiation")));
}

TEST_F(TLSSession, APeerCannotPileUpRepliesThatItNeverReads) {
  connect(test::make_socket_pair());
  const int least = 1;
  ::setsockopt(client.native_handle(), SOL_SOCKET, SO_SNDBUF, &least, sizeof least);
  PlainOpenSSL peer(server, Side::server, TLS1_2_VERSION, authority.issue());
  begin(client, authority.client_context(), "localhost");
  run(peer.handshake());
  ASSERT_EQ(finish(), ok);
  for (int i = 0; i < 10'000; ++i) {
    SSL_renegotiate(peer.ssl());
    SSL_do_handshake(peer.ssl());
  }
  server.send(peer.take_output());
  EXPECT_THAT([&] { run(client.read_some(1)); }, throws_saying("does not read the replies"));
}

TEST_F(TLSSession, APeerCannotPileUpRepliesBySplittingItsMessages) {
  connect(test::make_socket_pair());
  const int least = 1;
  ::setsockopt(server.native_handle(), SOL_SOCKET, SO_SNDBUF, &least, sizeof least);
  PlainOpenSSL peer(client, Side::client, TLS1_2_VERSION);
  SSL_set_cipher_list(peer.ssl(), test::HandshakeRecords::ciphers);
  begin(server, authority.server_context());
  run(peer.handshake());
  ASSERT_EQ(finish(), ok);
  test::HandshakeRecords records(peer.ssl());
  std::error_code outcome;
  server.read_some(1, [&](std::error_code error, const std::string&) { outcome = error; });
  // A ClientHello's header, which announces one byte. It is refused once that has come.
  const std::string header("\x01\x00\x00\x01", 4);
  run([&]() -> Task {
    std::string output = records.seal(header);
    for (int i = 0; i < 2000 && !outcome; ++i) {
      co_await client.write(output);
      // One at a time, so that each write ends a message of which the server has read the start.
      for (int unread = 1; unread > 0 && !outcome;) {
        co_await ioloop::sleep(10us);
        ::ioctl(server.native_handle(), FIONREAD, &unread);
      }
      output = records.seal("x");
      output += records.seal(header);
    }
  });
  EXPECT_THAT(outcome, test::says("does not read the replies"));
}

/// `client` has read the first record of a ticket that takes several.
class TLSLongTicket : public test::TLSTest {
 protected:
  void begin_ticket(const ioloop::net::StreamOptions& options = {}) {
    connect(test::make_socket_pair(), options);
    begin(client, authority.client_context(), "localhost");
    run(peer.handshake());
    ASSERT_EQ(finish(), ok);

    const std::string before = peer.seal("before");
    const std::string filling(2000, 'x');
    SSL_SESSION_set1_ticket_appdata(SSL_get_session(peer.ssl()), filling.data(), filling.size());
    SSL_set_max_send_fragment(peer.ssl(), 512);
    SSL_new_session_ticket(peer.ssl());
    SSL_do_handshake(peer.ssl());
    rest = peer.take_output();
    ASSERT_GT(rest.size(), filling.size());
    run(server.write(before + rest.substr(0, 600)));
    rest.erase(0, 600);
    ASSERT_EQ(run(client.read_bytes(6)), "before");
  }

  void finish_ticket() {
    for (const char& byte : rest) {
      run(server.write(std::string_view(&byte, 1)));
    }
  }

  PlainOpenSSL peer{server, Side::server, TLS1_3_VERSION, authority.issue()};
  std::string rest;
};

TEST_F(TLSLongTicket, HoldsAWriteBackUntilItIsWhole) {
  begin_ticket();
  client.send("meanwhile");
  finish_ticket();
  EXPECT_EQ(run(peer.read()), "meanwhile");
  server.send(peer.seal("after"));
  EXPECT_EQ(run(client.read_bytes(5)), "after");
}

TEST_F(TLSLongTicket, CostsACloseNeitherItsOutputNorItsNotice) {
  begin_ticket();
  client.send("last");
  client.close();
  finish_ticket();
  EXPECT_EQ(run(peer.read()), "last");
  EXPECT_EQ(run(peer.read()), "");
}

TEST_F(TLSLongTicket, CostsAShutdownNoNotice) {
  begin_ticket();
  client.shutdown();
  finish_ticket();
  EXPECT_EQ(run(peer.read()), "");
}

TEST_F(TLSLongTicket, ThatIsCutShortFailsBothDirections) {
  begin_ticket();
  server.shutdown();
  EXPECT_THAT([&] { run(client.write("meanwhile")); }, fails_with(Error::truncated));
  EXPECT_THAT([&] { run(client.read_some(1)); }, fails_with(Error::truncated));
}

TEST_F(TLSLongTicket, ThatNeverEndsCannotPutOffAWrite) {
  begin_ticket({.write_timeout = 20ms});
  EXPECT_THAT([&] { run(client.write("meanwhile")); }, fails_with(Error::write_stalled));
}

TEST_F(TLSLongTicket, ThatNeverEndsCannotPutOffAClose) {
  begin_ticket({.close_timeout = 20ms});
  client.close();
  EXPECT_THAT([&] { run(client.wait_closed()); }, fails_with(Error::write_stalled));
}

class TLSVersions : public test::TLSTest, public testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(, TLSVersions, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION),
                         [](const auto& test) {
                           return test.param == TLS1_2_VERSION ? "TLS12" : "TLS13";
                         });

TEST_P(TLSVersions, WritingGoesOnAfterThePeersCloseNotify) {
  PlainOpenSSL peer = plain_client(GetParam());
  EXPECT_EQ(server.tls()->version, SSL_get_version(peer.ssl()));
  client.send(peer.seal("request"));
  client.send(peer.close_notify());
  EXPECT_EQ(run(server.read_until_close()), "request");
  server.send("reply");
  server.close();
  EXPECT_EQ(run(peer.read()), "reply");
  EXPECT_EQ(run(peer.read()), "");
}

TEST_P(TLSVersions, ReadingGoesOnAfterOurCloseNotify) {
  PlainOpenSSL peer = plain_client(GetParam());
  server.shutdown();
  EXPECT_EQ(run(peer.read()), "");
  client.send(peer.seal("late"));
  client.send(peer.close_notify());
  EXPECT_EQ(run(server.read_until_close()), "late");
}

TEST_P(TLSVersions, RecordsMayComeAByteAtATime) {
  const PlainOpenSSL peer = plain_client(GetParam());
  std::string bytes = peer.seal("one ");
  bytes += peer.seal("two");
  bytes += peer.close_notify();
  loop.spawn_callback([&]() -> Task {
    for (const char& byte : bytes) {
      co_await client.write(std::string_view(&byte, 1));
      co_await ioloop::sleep(100us);
    }
  });
  EXPECT_EQ(run(server.read_until_close()), "one two");
}

TEST_P(TLSVersions, AnAlteredRecordFailsAfterTheGoodOnes) {
  PlainOpenSSL peer = plain_client(GetParam());
  std::string bytes = peer.seal("good");
  bytes += peer.seal("altered");
  bytes.back() ^= 1;
  client.send(bytes);
  EXPECT_EQ(run(server.read_some(100)), "good");
  EXPECT_THAT([&] { run(server.read_some(100)); }, throws_saying("bad record mac"));
  EXPECT_THAT([&] { run(peer.read()); },
              ThrowsMessage<std::runtime_error>(HasSubstr("alert bad record mac")));
}

TEST_P(TLSVersions, AResumedSessionKeepsItsClientCertificateUntilAReload) {
  const TLSContext context =
      TLSContext::server({.certificates = {authority.issue("other.test"), authority.issue()},
                          .client_authorities = authority.certificate()});
  const Certificate alice = authority.issue("alice");
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> session(nullptr, SSL_SESSION_free);
  const auto resumes = [&] {
    connect();
    PlainOpenSSL peer(client, Side::client, GetParam(), alice);
    SSL_set_session(peer.ssl(), session.get());
    std::string name = "localhost";
    SSL_set_tlsext_host_name(peer.ssl(), name.data());
    begin(server, context);
    run(peer.handshake());
    EXPECT_EQ(finish(), ok);
    EXPECT_EQ(server.tls()->peer_subject, "CN=alice");
    EXPECT_EQ(server.tls()->server_name, "localhost");
    server.shutdown();
    EXPECT_EQ(run(peer.read()), "");
    client.send(peer.close_notify());
    session.reset(SSL_get1_session(peer.ssl()));
    return SSL_session_reused(peer.ssl()) == 1;
  };
  EXPECT_FALSE(resumes());
  EXPECT_TRUE(resumes());
  EXPECT_TRUE(resumes());
  context.reload();
  EXPECT_FALSE(resumes());
}

}  // namespace
}  // namespace tls_session_test
