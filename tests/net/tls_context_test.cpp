// A context's files and options.

#include <filesystem>
#include <fstream>
#include <thread>

#include "support/tls_test.hpp"

namespace tls_context_test {
namespace {

namespace fs = std::filesystem;
using ioloop::net::Certificate;
using ioloop::net::TLSContext;
using test::ok;
using testing::AllOf;
using testing::HasSubstr;
using testing::Throws;
using testing::ThrowsMessage;

auto blames(const fs::path& file, const std::string& cause) {
  return ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(file.string()), HasSubstr(cause)));
}

void overwrite(const Certificate& target, const Certificate& source) {
  fs::copy_file(source.chain, target.chain, fs::copy_options::overwrite_existing);
  fs::copy_file(source.key, target.key, fs::copy_options::overwrite_existing);
}

using TLSFiles = test::TLSTest;

TEST_F(TLSFiles, ReloadAffectsOnlyLaterHandshakes) {
  const Certificate files = authority.issue("old.test");
  const TLSContext context = TLSContext::server({.certificates = {authority.issue(), files}});
  connect();
  begin(server, context);

  overwrite(files, authority.issue("new.test"));
  TLSContext(context).reload();
  run(client.start_tls(authority.client_context(), "old.test"));
  EXPECT_EQ(finish(), ok);
  context.reload();
  expect_both_ways();
  EXPECT_EQ(served(context, "new.test"), "CN=new.test");
}

TEST_F(TLSFiles, AFailedReloadKeepsTheOldCertificate) {
  const Certificate files = authority.issue();
  const TLSContext context = TLSContext::server({.certificates = {files}});
  fs::copy_file(authority.issue("new.test").chain, files.chain,
                fs::copy_options::overwrite_existing);
  EXPECT_THAT([&] { context.reload(); }, blames(files.key, "does not match"));
  EXPECT_EQ(served(context), "CN=localhost");
}

TEST_F(TLSFiles, AnotherThreadMayReloadDuringHandshakes) {
  const TLSContext context = authority.server_context();
  const std::jthread reloader([&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      context.reload();
    }
  });
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(served(context), "CN=localhost");
  }
}

TEST_F(TLSFiles, OneFileMayHoldTheKeyAndTheChain) {
  const Certificate files = authority.issue();
  std::ofstream(files.key, std::ios::app)
      << std::ifstream(files.chain).rdbuf() << std::ifstream(authority.certificate()).rdbuf();
  EXPECT_EQ(served(TLSContext::server({.certificates = {{.chain = files.key}}})), "CN=localhost");
}

TEST_F(TLSFiles, ABadFileIsNamedAtSetUp) {
  const Certificate good = authority.issue();
  const fs::path folder = good.chain.parent_path();
  const fs::path missing = folder / "missing.pem";
  const auto serving = [&](const fs::path& chain, const fs::path& key) {
    return [=] { (void)TLSContext::server({.certificates = {good, {chain, key}}}); };
  };
  EXPECT_THAT(serving(missing, good.key), blames(missing, "No such file"));
  EXPECT_THAT(serving(good.chain, missing), blames(missing, "No such file"));
  EXPECT_THAT(serving(folder, good.key), blames(folder, "not a file"));
  EXPECT_THAT(serving(good.key, good.key), blames(good.key, "no PEM certificate"));
  EXPECT_THAT(serving(good.chain, {}), blames(good.chain, "no readable PEM private key"));

  const Certificate other = authority.issue();
  EXPECT_THAT(serving(good.chain, other.key), blames(other.key, "does not match"));
  std::ofstream(other.chain, std::ios::app) << "-----BEGIN CERTIFICATE-----\nAAAA\n";
  EXPECT_THAT(serving(other.chain, other.key), blames(other.chain, "damaged"));
  const Certificate locked = authority.issue("localhost", {.passphrase = "secret"});
  EXPECT_THAT(serving(locked.chain, locked.key), blames(locked.key, "encrypted"));

  EXPECT_THAT([&] { (void)TLSContext::client({.authorities = missing}); },
              blames(missing, "No such file"));
  EXPECT_THAT(
      [&] { (void)TLSContext::server({.certificates = {good}, .client_authorities = good.key}); },
      blames(good.key, "no PEM certificate"));
}

TEST_F(TLSFiles, SenselessOptionsAreRefused) {
  const auto refused = Throws<std::invalid_argument>();
  EXPECT_THAT([] { (void)TLSContext::server({}); }, refused);
  EXPECT_THAT([] { (void)TLSContext::client({.certificate = {.chain = {}, .key = "key.pem"}}); },
              refused);
  EXPECT_THAT([] { (void)TLSContext::client({.alpn = {""}}); }, refused);
  EXPECT_THAT([] { (void)TLSContext::client({.alpn = {std::string(256, 'x')}}); }, refused);
}

}  // namespace
}  // namespace tls_context_test
