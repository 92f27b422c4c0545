// From text to hosts, and from hosts to addresses.

#include <stdexcept>

#include <ioloop/net/resolver.hpp>

#include "support/client_test.hpp"

namespace resolver_test {
namespace {

using namespace std::string_literals;
using asio::ip::make_address;
using ioloop::net::HostPort;
using ioloop::net::parse_host_port;
using ioloop::net::resolve;
using test::Endpoint;
using test::Endpoints;
using test::ok;
using testing::ElementsAre;
using testing::HasSubstr;

const std::error_code not_found = asio::error::host_not_found;

TEST(ParseHostPort, SplitsNamesAndAddresses) {
  EXPECT_EQ(parse_host_port("host:80"), (HostPort{"host", 80}));
  EXPECT_EQ(parse_host_port("127.0.0.1:0"), (HostPort{"127.0.0.1", 0}));
  EXPECT_EQ(parse_host_port("[::1]:65535"), (HostPort{"::1", 65535}));
  EXPECT_EQ(parse_host_port("[fe80::1%lo]:1"), (HostPort{"fe80::1%lo", 1}));
}

TEST(ParseHostPort, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "port is missing"},      {"host", "port is missing"}, {"host:", "port is missing"},
      {"[::1]", "port is missing"}, {":80", "host is missing"},  {"::1:80", "needs brackets"},
      {"[::1:80", "out of place"},  {"[a]:80", "only an IPv6"},  {"[]:80", "only an IPv6"},
      {"host:65536", "0 to 65535"}, {"host:-1", "0 to 65535"},   {"host:80x", "0 to 65535"},
      {"http://host:80", "a URL"},  {" host:80", "a space"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { return parse_host_port(bad.first); },
                testing::ThrowsMessage<std::invalid_argument>(
                    testing::AllOf(HasSubstr('"' + bad.first + '"'), HasSubstr(bad.second))));
  }
}

using Resolver = test::OperationTest<Endpoints>;

TEST_F(Resolver, LooksANameUp) {
  resolve(loop, "localhost", 80, keep());
  EXPECT_EQ(outcome(), ok);
  EXPECT_THAT(result, testing::Contains(Endpoint(make_address("127.0.0.1"), 80)).Times(1));
}

TEST_F(Resolver, ANumericAddressNeedsNoThread) {
  const auto busy = occupy_the_pool();
  for (const auto& [host, address] :
       {std::pair("127.0.0.2", "127.0.0.2"), {"::1", "::1"}, {"[::1]", "::1"}}) {
    resolve(loop, host, 443, keep());
    EXPECT_FALSE(error);
    EXPECT_EQ(outcome(), ok);
    EXPECT_THAT(result, ElementsAre(Endpoint(make_address(address), 443)));
  }
}

TEST_F(Resolver, RefusesAMalformedName) {
  for (const std::string& host : {""s, "localhost\0.invalid"s, "[localhost]"s}) {
    resolve(loop, host, 80, keep());
    EXPECT_EQ(outcome(), not_found);
    EXPECT_THAT(result, testing::IsEmpty());
  }
}

TEST_F(Resolver, CancellationDoesNotWaitForTheLookup) {
  const auto busy = occupy_the_pool();
  resolve(loop, "localhost", 80, keep());
  cancel();
  EXPECT_EQ(outcome(), test::aborted);
}

}  // namespace
}  // namespace resolver_test
