#pragma once

#include <sys/epoll.h>

#include <chrono>
#include <list>
#include <span>
#include <vector>

#include <ioloop/detail/watcher.hpp>
#include <ioloop/io_loop.hpp>
#include <ioloop/net/tcp_client.hpp>

#include "connect/socket_calls.hpp"

namespace ioloop::net::detail {

/// The families take turns, beginning with the first endpoint's, and each keeps its order.
[[nodiscard]] inline std::vector<Endpoint> interleave(std::span<const Endpoint> endpoints) {
  std::vector<Endpoint> result(endpoints.begin(), endpoints.end());
  for (auto place = result.begin(); result.end() - place > 1; ++place) {
    const auto other = std::find_if(place + 1, result.end(), [&](const Endpoint& endpoint) {
      return endpoint.protocol() != place->protocol();
    });
    if (other == result.end()) {
      break;
    }
    std::rotate(place + 1, other, other + 1);
  }
  return result;
}

/// Staggered attempts to connect, as in RFC 8305. Destroying it closes them.
class AddressRace {
 public:
  /// Hears once how the race ended, perhaps from inside `start`. It must not destroy the race.
  class Judge {
   public:
    virtual void on_connected(FileDescriptor socket, const Endpoint& winner) = 0;
    virtual void on_failed(std::error_code error) = 0;

   protected:
    ~Judge() = default;
  };

  AddressRace(IOLoop& loop, Judge& judge, const ClientOptions& options, std::source_location where)
      : loop_(loop), judge_(judge), options_(options), where_(where) {}
  AddressRace(const AddressRace&) = delete;
  AddressRace& operator=(const AddressRace&) = delete;
  ~AddressRace() { stop(); }

  void start(std::span<const Endpoint> endpoints) {
    endpoints_ = interleave(endpoints);
    if (const auto& source = options_.source_address; source && !endpoints.empty()) {
      std::erase_if(endpoints_, [&](const Endpoint& each) {
        return each.address().is_v6() != source->is_v6();
      });
      last_error_ = asio::error::address_family_not_supported;
    }
    advance();
  }

  void stop() {
    loop_.remove_timeout(stagger_);
    attempts_.clear();
  }

 private:
  static constexpr std::chrono::milliseconds head_start{300};

  class Attempt final : public ioloop::detail::Watcher {
   public:
    Attempt(AddressRace& race, FileDescriptor connecting, Endpoint destination)
        : Watcher(race.where_),
          socket(std::move(connecting)),
          endpoint(std::move(destination)),
          race_(race) {
      watch(race.loop_, socket.get(), EPOLLOUT);
    }
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt() override { unwatch(race_.loop_); }

    FileDescriptor socket;
    const Endpoint endpoint;

   private:
    void on_events(std::uint32_t /*events*/) override { race_.on_end(*this); }

    AddressRace& race_;
  };

  void advance() {
    loop_.remove_timeout(stagger_);
    while (next_ < endpoints_.size()) {
      if (const std::error_code error = begin_attempt(endpoints_[next_++])) {
        last_error_ = error;
        continue;
      }
      if (next_ < endpoints_.size()) {
        stagger_ = loop_.call_later(head_start, [this] { advance(); }, where_);
      }
      return;
    }
    if (attempts_.empty()) {
      judge_.on_failed(last_error_);
    }
  }

  [[nodiscard]] std::error_code begin_attempt(const Endpoint& endpoint) {
    FileDescriptor socket = open_socket(endpoint.protocol().family(), SOCK_STREAM);
    if (!socket || !bind_source(socket, endpoint.protocol()) ||
        (!connect_to(socket.get(), endpoint) && errno != EINPROGRESS)) {
      return system_code(errno);
    }
    try {
      attempts_.emplace_back(*this, std::move(socket), endpoint);
      return {};
    } catch (const std::system_error& error) {
      return system_code(error.code().value());
    } catch (const std::invalid_argument&) {
      return system_code(EEXIST);  // The number still has the handler of a closed descriptor.
    } catch (const std::bad_alloc&) {
      return system_code(ENOMEM);
    }
  }

  [[nodiscard]] bool bind_source(const FileDescriptor& socket, asio::ip::tcp protocol) const {
    const auto& address = options_.source_address;
    const std::uint16_t port = options_.source_port;
    if (!address && port == 0) {
      return true;
    }
    // A fixed port is shared by our own attempts. A free one is left for `connect` to choose, which
    // knows the destination and so can use each port many times over.
    return (port != 0 ? turn_on(socket, SOL_SOCKET, SO_REUSEADDR)
                      : turn_on(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT)) &&
           bind_to(socket, address ? Endpoint(*address, port) : Endpoint(protocol, port));
  }

  void on_end(Attempt& attempt) {
    if (const std::error_code error = outcome_of(attempt)) {
      last_error_ = error;
      attempts_.remove_if([ended = &attempt](const Attempt& each) { return &each == ended; });
      advance();
      return;
    }
    FileDescriptor socket = std::move(attempt.socket);
    const Endpoint winner = attempt.endpoint;
    stop();
    judge_.on_connected(std::move(socket), winner);
  }

  [[nodiscard]] static std::error_code outcome_of(const Attempt& attempt) {
    const int error = socket_option(attempt.socket.get(), SO_ERROR);
    Endpoint local;
    auto local_size = static_cast<socklen_t>(local.capacity());
    if (error < 0 || ::getsockname(attempt.socket.get(), local.data(), &local_size) != 0) {
      return system_code(errno);
    }
    // With nobody listening on a local port, the kernel may choose that very port as the source,
    // and TCP then connects the socket to itself.
    return system_code(error == 0 && local == attempt.endpoint ? ECONNREFUSED : error);
  }

  IOLoop& loop_;
  Judge& judge_;
  const ClientOptions& options_;
  std::source_location where_;
  std::vector<Endpoint> endpoints_;
  std::size_t next_ = 0;
  std::list<Attempt> attempts_;
  Timeout stagger_;
  std::error_code last_error_ = asio::error::host_not_found;
};

}  // namespace ioloop::net::detail
