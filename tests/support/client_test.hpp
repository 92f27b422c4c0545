// Listeners that answer, ignore or refuse, and a fixture for one operation at a time.

#pragma once

#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/ip/tcp.hpp>

#include <ioloop/net/sockets.hpp>

#include "support/system.hpp"
#include "support/task_test.hpp"

namespace test {

using Endpoint = asio::ip::tcp::endpoint;
using Endpoints = std::vector<Endpoint>;

inline ioloop::FileDescriptor open_tcp(const Endpoint& endpoint) {
  return {::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"};
}

inline socklen_t size_of(const Endpoint& endpoint) {
  return static_cast<socklen_t>(endpoint.size());
}

inline ioloop::FileDescriptor accept_from(const ioloop::FileDescriptor& listener) {
  pollfd wanted{.fd = listener.get(), .events = POLLIN, .revents = 0};
  wait_until([&] { return ::poll(&wanted, 1, 0) == 1; });
  return {::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept4"};
}

struct Listener {
  explicit Listener(const char* address = "127.0.0.1", int backlog = 16)
      : socket(std::move(ioloop::net::bind_sockets(0, address, {.backlog = backlog})[0])),
        endpoint(asio::ip::make_address(address), ioloop::net::local_port(socket.get())) {}

  /// Connections that are ready to be accepted.
  [[nodiscard]] unsigned waiting() const {
    tcp_info info{};
    socklen_t size = sizeof info;
    ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_unacked;
  }

  ioloop::FileDescriptor socket;
  Endpoint endpoint;
};

/// With its backlog full, it ignores every SYN.
struct Silent : Listener {
  explicit Silent(const char* address = "127.0.0.1") : Listener(address, 1) {
    for (ioloop::FileDescriptor& filler : fillers) {
      filler = open_tcp(endpoint);
      EXPECT_EQ(::connect(filler.get(), endpoint.data(), size_of(endpoint)), 0);
    }
    wait_until([this] { return waiting() == fillers.size(); });
  }

  std::array<ioloop::FileDescriptor, 2> fillers;
};

/// Holds a port, and does not listen.
struct Refusing {
  Refusing() {
    EXPECT_EQ(::bind(socket.get(), endpoint.data(), size_of(endpoint)), 0);
    endpoint.port(ioloop::net::local_port(socket.get()));
  }

  Endpoint endpoint{asio::ip::make_address("127.0.0.1"), 0};
  ioloop::FileDescriptor socket = open_tcp(endpoint);
};

inline long count_descriptors() { return count_entries("/proc/self/fd"); }

/// The loop's time moves only when a test moves it, so a slow machine changes nothing.
template <class Result>
class OperationTest : public LoopTest {
 protected:
  auto keep() {
    error.reset();
    return asio::bind_cancellation_slot(signal.slot(), [this](std::error_code code, Result value) {
      error = code;
      result = std::move(value);
    });
  }

  void run_until(const std::function<bool()>& condition) {
    wait_until([&] {
      clock.run_for(0s);
      return condition();
    });
  }

  std::error_code outcome() {
    run_until([this] { return error.has_value(); });
    return *error;
  }

  void cancel() { signal.emit(asio::cancellation_type::terminal); }

  /// Until the result is destroyed, no lookup gets a thread.
  [[nodiscard]] std::promise<void> occupy_the_pool() {
    std::promise<void> release;
    const std::shared_future<void> released = release.get_future();
    for (unsigned i = 0; i < 5 * std::thread::hardware_concurrency(); ++i) {
      loop.run_in_executor([released] { released.wait(); }, [](const std::exception_ptr&) {});
    }
    return release;
  }

  ioloop::ManualClock clock{loop};
  asio::cancellation_signal signal;
  std::optional<std::error_code> error;
  Result result;
};

}  // namespace test
