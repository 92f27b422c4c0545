// What the two sides verify, and what they agree on.

#include <array>
#include <cstdlib>

#include "support/tls_test.hpp"

namespace tls_negotiation_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::Certificate;
using ioloop::net::TLSContext;
using test::ok;
using test::PlainOpenSSL;
using test::says;
using test::throws_saying;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Side = PlainOpenSSL::Side;

using TLSNegotiation = test::TLSTest;

TEST_F(TLSNegotiation, BothEndsLearnWhatWasAgreed) {
  connect();
  EXPECT_FALSE(client.tls());
  establish();
  EXPECT_EQ(client.tls()->version, "TLSv1.3");
  EXPECT_THAT(client.tls()->cipher, AllOf(HasSubstr("TLS_"), server.tls()->cipher));
  EXPECT_EQ(client.tls()->peer_subject, "CN=localhost");
  EXPECT_EQ(server.tls()->server_name, "localhost");
  EXPECT_EQ(server.tls()->peer_subject, "");
  EXPECT_EQ(server.tls()->alpn, "");
  expect_both_ways();
}

TEST_F(TLSNegotiation, AnUnknownAuthorityIsRefusedAndTheServerIsTold) {
  const Outcome outcome = handshake(authority.server_context(), test::Authority().client_context());
  EXPECT_THAT(outcome.client, says("unable to get local issuer certificate"));
  EXPECT_THAT(outcome.server, says("unknown ca"));
  EXPECT_TRUE(client.closed());
  EXPECT_TRUE(server.closed());
}

TEST_F(TLSNegotiation, ADefaultClientTrustsOnlyTheSystemsAuthorities) {
  EXPECT_THAT(handshake(authority.server_context(), TLSContext::client()).client, says("issuer"));
  ::setenv("SSL_CERT_FILE", authority.certificate().c_str(), 1);
  const TLSContext context = TLSContext::client();
  ::unsetenv("SSL_CERT_FILE");
  EXPECT_EQ(handshake(authority.server_context(), context).client, ok);
}

TEST_F(TLSNegotiation, AWrongNameOrAddressIsRefused) {
  EXPECT_THAT(served(authority.server_context(), "other.test"), HasSubstr("hostname mismatch"));
  EXPECT_THAT(served(authority.server_context(), "127.0.0.1"), HasSubstr("IP address mismatch"));
  EXPECT_THAT(served(authority.server_context("*.a.test"), "x.y.a.test"),
              HasSubstr("hostname mismatch"));
}

TEST_F(TLSNegotiation, AnExpiredCertificateIsRefused) {
  const Certificate old = authority.issue("localhost", {.valid_for = -1h});
  EXPECT_THAT(served(TLSContext::server({.certificates = {old}})),
              HasSubstr("certificate has expired"));
}

TEST_F(TLSNegotiation, AVerifyingClientNeedsAProperName) {
  const std::vector<std::string> names{
      "", ".", ".localhost", "[]", "a b", std::string("127.0.0.1\0x", 11), std::string(300, 'a')};
  for (const std::string& name : names) {
    connect();
    begin(client, authority.client_context(), name);
    const std::error_code error = finish();
    EXPECT_EQ(error, std::errc::invalid_argument) << name;
    EXPECT_THAT(error, says("server name"));
  }
}

TEST_F(TLSNegotiation, ANameMayHaveCapitalsAndAFinalDot) {
  EXPECT_EQ(served(authority.server_context(), "LocalHost."), "CN=localhost");
  EXPECT_EQ(server.tls()->server_name, "localhost");
}

TEST_F(TLSNegotiation, AnAddressIsVerifiedButNotSentAsAName) {
  EXPECT_EQ(served(authority.server_context("127.0.0.1"), "127.0.0.1"), "CN=127.0.0.1");
  EXPECT_EQ(server.tls()->server_name, "");
  for (const char* name : {"::1", "[::1]", "[0::1%lo]"}) {
    EXPECT_EQ(served(authority.server_context("::1"), name), "CN=::1");
    EXPECT_EQ(server.tls()->server_name, "");
  }
}

TEST_F(TLSNegotiation, WithVerificationOffAnyCertificateServesAndNoneIsVouchedFor) {
  const TLSContext trusting = TLSContext::client({.verify = false});
  for (const char* name : {"", "other.test"}) {
    ASSERT_EQ(handshake(authority.server_context(), trusting, name).client, ok);
    EXPECT_EQ(server.tls()->server_name, name);
    EXPECT_EQ(client.tls()->peer_subject, "");
    expect_both_ways();
  }
}

TEST_F(TLSNegotiation, TheNameChoosesTheCertificate) {
  const TLSContext context = TLSContext::server(
      {.certificates = {authority.issue("127.0.0.1"), authority.issue("*.a.test"),
                        authority.issue("WWW.a.test")}});
  EXPECT_EQ(served(context, "www.a.test"), "CN=WWW.a.test");
  EXPECT_EQ(served(context, "mail.a.test"), "CN=*.a.test");
  EXPECT_EQ(served(context, "127.0.0.1"), "CN=127.0.0.1");

  const auto given = [&](std::string name) {
    connect();
    PlainOpenSSL peer(client, Side::client, TLS1_2_VERSION);
    SSL_set_tlsext_host_name(peer.ssl(), name.data());
    begin(server, context);
    run(peer.handshake());
    EXPECT_EQ(finish(), ok);
    std::array<char, 64> subject{};
    return std::string(X509_NAME_oneline(
        X509_get_subject_name(SSL_get0_peer_certificate(peer.ssl())), subject.data(), 64));
  };
  EXPECT_EQ(given("MAIL.A.Test."), "/CN=*.a.test");
  EXPECT_EQ(given("x.y.a.test"), "/CN=127.0.0.1");
  EXPECT_EQ(given("a.test"), "/CN=127.0.0.1");
}

TEST_F(TLSNegotiation, ALPNFollowsTheServersOrder) {
  const TLSContext context =
      TLSContext::server({.certificates = {authority.issue()}, .alpn = {"h2", "http/1.1"}});
  const auto offer = [&](std::vector<std::string> protocols) {
    return handshake(context, TLSContext::client({.authorities = authority.certificate(),
                                                  .alpn = std::move(protocols)}));
  };
  ASSERT_EQ(offer({"http/1.1", "h2"}).client, ok);
  EXPECT_EQ(client.tls()->alpn, "h2");
  EXPECT_EQ(server.tls()->alpn, "h2");
  ASSERT_EQ(offer({}).client, ok);
  EXPECT_EQ(server.tls()->alpn, "");
  const Outcome refused = offer({"imap"});
  EXPECT_THAT(refused.client, says("no application protocol"));
  EXPECT_THAT(refused.server, says("no application protocol"));
}

TEST_F(TLSNegotiation, AServerCanDemandAClientCertificate) {
  test::Authority staff;
  const TLSContext context = TLSContext::server(
      {.certificates = {authority.issue()}, .client_authorities = staff.certificate()});
  const auto show = [&](const Certificate& certificate) {
    return handshake(context, TLSContext::client({.authorities = authority.certificate(),
                                                  .certificate = certificate}));
  };
  ASSERT_EQ(show(staff.issue("alice")).server, ok);
  EXPECT_EQ(server.tls()->peer_subject, "CN=alice");
  expect_both_ways();

  EXPECT_THAT(show(authority.issue("mallory")).server, says("issuer"));
  EXPECT_THAT(show({}).server, says("did not return a certificate"));
  // In TLS 1.3 the client has finished before the server judges it.
  EXPECT_THAT([&] { run(client.read_some(1)); }, throws_saying("certificate required"));
}

TEST_F(TLSNegotiation, VersionsBefore12AreRefused) {
  connect();
  PlainOpenSSL peer(client, Side::client, TLS1_1_VERSION);
  begin(server, authority.server_context());
  EXPECT_THAT([&] { run(peer.handshake()); },
              ThrowsMessage<std::runtime_error>(HasSubstr("protocol version")));
  EXPECT_THAT(finish(), says("unsupported protocol"));
}

}  // namespace
}  // namespace tls_negotiation_test
