// How a client reaches a listener, or fails to.

#include <stdexcept>
#include <thread>

#include <ioloop/net/tcp_client.hpp>

#include "support/client_test.hpp"
#include "support/private_network.hpp"
#include "support/soft_limit.hpp"

namespace tcp_client_test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using asio::ip::make_address;
using ioloop::FileDescriptor;
using ioloop::net::IOStream;
using ioloop::net::TCPClient;
using test::accept_from;
using test::count_descriptors;
using test::Endpoint;
using test::Endpoints;
using test::Listener;
using test::ok;
using test::Refusing;
using test::Silent;

const std::error_code refused = asio::error::connection_refused;
const std::error_code not_found = asio::error::host_not_found;

class Client : public test::OperationTest<IOStream> {
 protected:
  TCPClient client{loop};
};

TEST_F(Client, ConnectsByNameInACoroutine) {
  const Listener listener;
  const std::string line = loop.run_sync([&]() -> asio::awaitable<std::string> {
    IOStream stream = co_await client.connect("localhost", listener.endpoint.port());
    test::write_text(accept_from(listener.socket), "hello\n");
    co_return co_await stream.read_until("\n");
  });
  EXPECT_EQ(line, "hello\n");
}

TEST_F(Client, OperationsOutliveTheClient) {
  const Listener listener;
  auto other = std::make_unique<TCPClient>(loop);
  auto lazy = other->connect("127.0.0.1"s, listener.endpoint.port());
  other.reset();
  EXPECT_EQ(loop.run_sync(std::move(lazy)).peer_port(), listener.endpoint.port());
}

TEST_F(Client, AFailureKeepsItsCauseAndNeverComesInline) {
  const Refusing refusing;
  client.connect({refusing.endpoint}, keep());
  EXPECT_EQ(outcome(), refused);
  EXPECT_FALSE(result);
  client.connect("", 80, keep());
  EXPECT_EQ(outcome(), not_found);
  client.connect(Endpoints(), keep());
  EXPECT_FALSE(error);
  EXPECT_EQ(outcome(), not_found);
}

TEST_F(Client, AFailureStartsTheNextAttemptAtOnce) {
  const Refusing refusing;
  const Silent silent;
  const Listener listener;
  client.connect({silent.endpoint, refusing.endpoint, listener.endpoint}, keep());
  clock.run_for(300ms);
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(result.peer_port(), listener.endpoint.port());
}

TEST_F(Client, ASilentAddressHasAHeadStartAndIsThenClosed) {
  const Silent silent;
  const Listener listener;
  const Listener spare;
  const long before = count_descriptors();
  client.connect({silent.endpoint, listener.endpoint, spare.endpoint}, keep());
  clock.run_for(299ms);
  EXPECT_EQ(count_descriptors(), before + 1);
  EXPECT_FALSE(error);
  clock.run_for(1ms);
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(result.peer_port(), listener.endpoint.port());
  clock.run_for(1h);
  EXPECT_EQ(count_descriptors(), before + 1);
  EXPECT_EQ(spare.waiting(), 0U);
}

TEST_F(Client, FamiliesTakeTurns) {
  if (!test::has_ipv6()) {
    GTEST_SKIP() << "::1 is unusable";
  }
  const Silent silent("::1");
  const Listener same_family("::1");
  const Listener other_family;
  client.connect({silent.endpoint, same_family.endpoint, other_family.endpoint}, keep());
  clock.run_for(300ms);
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(result.peer_address(), other_family.endpoint.address());
}

TEST_F(Client, WaitsForEveryAttemptBeforeItFails) {
  Silent slow;
  const Refusing refusing;
  client.connect({slow.endpoint, refusing.endpoint}, keep());
  clock.run_for(1s);
  EXPECT_FALSE(error);
  accept_from(slow.socket);  // The next SYN finds room.
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(result.peer_port(), slow.endpoint.port());
}

TEST_F(Client, ReportsTheLastError) {
  const Refusing refusing;
  const Listener listener;
  const TCPClient fixed(loop, {.source_address = make_address("127.0.0.2"),
                               .source_port = Refusing().endpoint.port()});
  fixed.connect({listener.endpoint}, keep());
  ASSERT_EQ(outcome(), ok);
  const IOStream holds_that_pair_of_ports = std::move(result);

  fixed.connect({listener.endpoint, refusing.endpoint}, keep());
  EXPECT_EQ(outcome(), refused);
  fixed.connect({refusing.endpoint, listener.endpoint}, keep());
  EXPECT_EQ(outcome().value(), EADDRNOTAVAIL);
}

TEST_F(Client, TheDeadlineOrCancellationClosesEveryAttempt) {
  const Silent silent;
  const long before = count_descriptors();
  for (const std::error_code reason : {test::timed_out, test::aborted}) {
    client.connect(Endpoints(3, silent.endpoint), keep());
    clock.run_for(30s - 1ms);
    EXPECT_EQ(count_descriptors(), before + 3);
    reason == test::aborted ? cancel() : clock.run_for(1ms);
    EXPECT_EQ(count_descriptors(), before);
    EXPECT_EQ(outcome(), reason);
  }
}

TEST_F(Client, TheDeadlineCoversTheLookup) {
  const Refusing refusing;
  const auto busy = occupy_the_pool();
  client.connect("localhost", refusing.endpoint.port(), keep());
  clock.run_for(30s);
  EXPECT_EQ(error, test::timed_out);
}

TEST_F(Client, ConnectsFromASourceAddressAndPort) {
  const Listener listener;
  const std::uint16_t port = Refusing().endpoint.port();
  const TCPClient bound(loop, {.source_address = make_address("127.0.0.2"), .source_port = port});
  bound.connect({Endpoint(make_address("::1"), port), listener.endpoint}, keep());
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(ioloop::net::local_name(result.native_handle()), "127.0.0.2:" + std::to_string(port));

  bound.connect("::1", port, keep());
  EXPECT_EQ(outcome(), asio::error::address_family_not_supported);

  const TCPClient any_port(loop, {.source_address = make_address("127.0.0.3")});
  any_port.connect({listener.endpoint}, keep());
  ASSERT_EQ(outcome(), ok);
  EXPECT_THAT(ioloop::net::local_name(result.native_handle()), testing::StartsWith("127.0.0.3:"));

  const TCPClient taken(loop, {.source_address = listener.endpoint.address(),
                               .source_port = listener.endpoint.port()});
  taken.connect({listener.endpoint}, keep());
  EXPECT_EQ(outcome(), asio::error::address_in_use);
}

TEST_F(Client, DoesNotConnectToItself) {
  const Endpoint own(make_address("127.0.0.4"), Refusing().endpoint.port());
  const TCPClient unlucky(loop, {.source_address = own.address(), .source_port = own.port()});
  unlucky.connect({own}, keep());
  EXPECT_EQ(outcome(), refused);
}

TEST_F(Client, RetriesAFullUnixBacklogUntilTheDeadline) {
  const std::string path = "\0ioloop-client-"s + std::to_string(::getpid());
  client.connect_unix(path, keep());
  EXPECT_EQ(outcome(), refused);
  client.connect_unix(std::string(200, 'x'), keep());
  EXPECT_EQ(outcome(), asio::error::name_too_long);

  const FileDescriptor listener = ioloop::net::bind_unix_socket(path, {.backlog = 0});
  client.connect_unix(path, keep());
  EXPECT_EQ(outcome(), ok);

  client.connect_unix(path, keep());
  clock.run_for(10s);
  EXPECT_FALSE(error);
  accept_from(listener);
  clock.run_for(100ms);
  EXPECT_EQ(error, ok);

  client.connect_unix(path, keep());
  clock.run_for(30s);
  EXPECT_EQ(error, test::timed_out);
}

TEST_F(Client, ReportsALackOfDescriptors) {
  const Listener listener;
  client.connect({listener.endpoint}, keep());  // A sanitizer needs descriptors the first time.
  EXPECT_EQ(outcome(), ok);
  {
    const test::SoftLimit none(RLIMIT_NOFILE, 0);
    client.connect({listener.endpoint}, keep());
  }
  EXPECT_EQ(outcome(), asio::error::no_descriptors);
}

TEST_F(Client, RefusesBadOptionsAndOtherThreads) {
  EXPECT_THROW(TCPClient(loop, {.timeout = 0s}), std::invalid_argument);
  EXPECT_THROW(TCPClient(loop, {.stream = {.read_watermark = 0}}), std::invalid_argument);
  test::run_callback(loop, [&] {
    std::jthread([&] { EXPECT_THROW(client.connect(Endpoints(), keep()), std::logic_error); });
  });
}

}  // namespace
}  // namespace tcp_client_test
