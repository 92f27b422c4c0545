// A client's handshake, as a step of connecting.

#include <stdexcept>

#include <ioloop/net/tcp_client.hpp>

#include "support/certificates.hpp"
#include "support/client_test.hpp"

namespace tls_client_test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ioloop::FileDescriptor;
using ioloop::net::ClientOptions;
using ioloop::net::IOStream;
using ioloop::net::TCPClient;
using test::accept_from;
using test::count_descriptors;
using test::Endpoints;
using test::Listener;
using test::ok;
using test::Silent;

class TLSClient : public test::OperationTest<IOStream> {
 protected:
  /// Takes the server's side of the connection that is on its way.
  void answer(const std::string& name) {
    run_until([this] { return listener.waiting() > 0; });
    server = IOStream(loop, accept_from(listener.socket));
    server.start_tls(authority.server_context(name), {}, [](std::error_code) {});
  }

  test::Authority authority;
  Listener listener;
  IOStream server;
  ClientOptions options{.tls = authority.client_context(), .timeout = 5s};
  TCPClient secure{loop, options};
};

TEST_F(TLSClient, ChecksTheHostByDefault) {
  secure.connect("localhost", listener.endpoint.port(), keep());
  answer("localhost");
  ASSERT_EQ(outcome(), ok);
  EXPECT_EQ(result.tls()->peer_subject, "CN=localhost");

  secure.connect("localhost", listener.endpoint.port(), keep());
  answer("other.test");
  EXPECT_NE(outcome(), ok);
  EXPECT_FALSE(result);
}

TEST_F(TLSClient, ChecksTheAddressOfAnEndpointUnlessGivenAName) {
  secure.connect({listener.endpoint}, keep());
  answer("127.0.0.1");
  EXPECT_EQ(outcome(), ok);

  options.server_name = "service.test";
  const TCPClient named(loop, options);
  named.connect({listener.endpoint}, keep());
  answer("service.test");
  EXPECT_EQ(outcome(), ok);
}

TEST_F(TLSClient, TheDeadlineOrCancellationEndsAHandshake) {
  for (const std::error_code reason : {test::timed_out, test::aborted}) {
    secure.connect({listener.endpoint}, keep());
    const FileDescriptor mute = accept_from(listener.socket);
    run_until([&] { return ::recv(mute.get(), nullptr, 1, MSG_DONTWAIT | MSG_TRUNC) == 1; });
    const long during = count_descriptors();
    reason == test::aborted ? cancel() : clock.run_for(5s);
    EXPECT_EQ(outcome(), reason);
    EXPECT_EQ(count_descriptors(), during - 1);
  }
}

TEST_F(TLSClient, AUnixSocketNeedsAServerName) {
  const std::string path = "\0ioloop-tls-client-"s + std::to_string(::getpid());
  const FileDescriptor local = ioloop::net::bind_unix_socket(path);
  secure.connect_unix(path, keep());
  EXPECT_NE(outcome(), ok);
}

TEST_F(TLSClient, RefusesAServersContext) {
  options.tls = authority.server_context();
  EXPECT_THROW(TCPClient(loop, options), std::invalid_argument);
}

TEST_F(TLSClient, TheLoopMayEndAtAnyStep) {
  const Silent silent;
  const long before = count_descriptors();
  {
    ioloop::IOLoop brief;
    const TCPClient other(brief, options);
    const auto never = [](std::error_code, IOStream) { ADD_FAILURE(); };
    other.connect(Endpoints(2, silent.endpoint), never);
    other.connect({listener.endpoint}, never);
    test::wait_until([this] { return listener.waiting() > 0; });
    ioloop::ManualClock(brief).run_for(1s);
    other.connect("localhost", listener.endpoint.port(), never);
    other.connect(Endpoints(), never);
  }
  EXPECT_EQ(count_descriptors(), before);
}

}  // namespace
}  // namespace tls_client_test
