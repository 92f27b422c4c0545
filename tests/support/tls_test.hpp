// Handshakes between two streams, or with plain OpenSSL.

#pragma once

#include <openssl/err.h>

#include <stdexcept>
#include <string>

#include <ioloop/net/iostream.hpp>
#include <ioloop/queue.hpp>

#include "support/certificates.hpp"
#include "support/openssl_peer.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"

namespace test {

using ioloop::net::IOStream;

inline auto says(const std::string& text) {
  return testing::Property(&std::error_code::message, testing::HasSubstr(text));
}

inline auto throws_saying(const std::string& text) {
  return testing::ThrowsMessage<std::system_error>(testing::HasSubstr(text));
}

/// An OpenSSL peer that works over a plain stream.
class PlainOpenSSL : public OpenSSLPeer {
 public:
  PlainOpenSSL(IOStream& transport, Side side, int version,
               const ioloop::net::Certificate& identity = {})
      : OpenSSLPeer(side, version, identity), transport_(&transport) {}

  Task handshake() {
    while (SSL_do_handshake(ssl()) != 1) {
      co_await exchange();
    }
    transport_->send(take_output());
  }

  /// One record's text. Empty for close_notify.
  asio::awaitable<std::string> read() {
    std::string text(SSL3_RT_MAX_PLAIN_LENGTH, '\0');
    std::size_t size = 0;
    while (SSL_read_ex(ssl(), text.data(), text.size(), &size) != 1 &&
           SSL_get_error(ssl(), 0) != SSL_ERROR_ZERO_RETURN) {
      co_await exchange();
    }
    co_return text.substr(0, size);
  }

 private:
  Task exchange() {
    if (const unsigned long error = ERR_peek_last_error(); error != 0) {
      ERR_clear_error();
      throw std::runtime_error(ERR_reason_error_string(error));
    }
    transport_->send(take_output());
    const std::string input = co_await transport_->read_some(65'536);
    give_input(input);
  }

  IOStream* transport_;
};

/// Two streams, and an authority for their certificates.
class TLSTest : public LoopTest {
 protected:
  struct Outcome {
    std::error_code client;
    std::error_code server;
  };

  void TearDown() override { EXPECT_EQ(ERR_peek_error(), 0U) << "OpenSSL's error queue is dirty"; }

  template <class T>
  auto run(T task) {
    return loop.run_sync(std::move(task), patience);
  }

  void connect(Ends ends = make_tcp_pair(), const ioloop::net::StreamOptions& options = {}) {
    client = IOStream(loop, std::move(ends.near), options);
    server = IOStream(loop, std::move(ends.far), options);
  }

  /// Starts one side's handshake. `finish` gives its result.
  void begin(IOStream& stream, const ioloop::net::TLSContext& context, std::string_view name = {}) {
    stream.start_tls(context, name,
                     [this](std::error_code error) { EXPECT_TRUE(results_.try_put(error)); });
  }
  std::error_code finish() { return run(results_.get()); }

  Outcome upgrade(const ioloop::net::TLSContext& server_context,
                  const ioloop::net::TLSContext& client_context,
                  std::string_view name = "localhost") {
    Outcome outcome;
    begin(server, server_context);
    try {
      run(client.start_tls(client_context, name));
    } catch (const std::system_error& error) {
      outcome.client = error.code();
    }
    outcome.server = finish();
    return outcome;
  }

  /// On a new connection.
  Outcome handshake(const ioloop::net::TLSContext& server_context,
                    const ioloop::net::TLSContext& client_context,
                    std::string_view name = "localhost") {
    connect();
    return upgrade(server_context, client_context, name);
  }

  void establish() {
    ASSERT_EQ(handshake(authority.server_context(), authority.client_context()).client, ok);
  }

  /// Gives `server` a plain OpenSSL peer, which works through `client`.
  PlainOpenSSL plain_client(int version) {
    connect();
    PlainOpenSSL peer(client, PlainOpenSSL::Side::client, version);
    begin(server, authority.server_context());
    run(peer.handshake());
    EXPECT_EQ(finish(), ok);
    return peer;
  }

  /// The subject of the certificate that a client which asks for `name` is given.
  std::string served(const ioloop::net::TLSContext& context, std::string_view name = "localhost") {
    const std::error_code error = handshake(context, authority.client_context(), name).client;
    return error ? error.message() : client.tls()->peer_subject;
  }

  void expect_both_ways() {
    client.send("ping");
    EXPECT_EQ(run(server.read_bytes(4)), "ping");
    server.send("pong");
    EXPECT_EQ(run(client.read_bytes(4)), "pong");
  }

  Authority authority;
  IOStream client;
  IOStream server;

 private:
  ioloop::Queue<std::error_code> results_{loop};
};

}  // namespace test
