#include "listen/acceptor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <stdexcept>
#include <string>

#include <spdlog/logger.h>

#include <ioloop/net/error.hpp>

#include "stream/descriptors.hpp"

namespace ioloop::net::detail {
namespace {

using namespace std::chrono_literals;

// Another part of the program may free a descriptor, and nothing would say so.
constexpr Duration retry_period = 100ms;

// Errors that are about one connection, by accept(2). Not EPERM, which a sandbox gives while the
// connection stays in the queue.
constexpr std::array passing_errors{ECONNABORTED, EINTR,  EPROTO,       ENETDOWN,   ENOPROTOOPT,
                                    EHOSTDOWN,    ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};

// An accept that finds nothing still builds a socket and destroys it, at ten times the cost.
bool has_connection(int listener) {
  pollfd query{.fd = listener, .events = POLLIN, .revents = 0};
  return ::poll(&query, 1, 0) != 0;
}

}  // namespace

Acceptor::Acceptor(std::shared_ptr<Streams> streams, Function<void()> on_waiting,
                   std::source_location where)
    : streams_(std::move(streams)), on_waiting_(std::move(on_waiting)), where_(where) {}

void Acceptor::add(FileDescriptor socket) {
  const std::optional<Wire::Kind> kind = socket_kind(socket.get());
  if (!kind || socket_option(socket.get(), SO_ACCEPTCONN) <= 0) {
    throw std::invalid_argument("descriptor " + std::to_string(socket.get()) +
                                " is not a listening socket");
  }
  prepare_descriptor(socket.get());
  if (kind == Wire::Kind::tcp) {
    set_tcp_options(socket.get());
  }
  std::list<Listener> added;
  watch(added.emplace_back(Listener{std::move(socket), *kind}));
  listeners_.splice(listeners_.end(), added);
}

void Acceptor::watch(Listener& listener) {
  const auto on_ready = [this, &listener](int, Events) {
    listener.ready = true;
    on_waiting_();
  };
  streams_->loop->add_handler(listener.socket.get(), on_ready, Events::read, where_);
}

void Acceptor::close() noexcept {
  if (streams_->is_live() && !listeners_.empty()) {
    for (const Listener& listener : listeners_) {
      streams_->loop->remove_handler(listener.socket.get());
    }
    streams_->loop->remove_timeout(retry_);
  }
  listeners_.clear();
  paused_ = false;
}

void Acceptor::expect_connections() noexcept {
  for (Listener& listener : listeners_) {
    listener.ready = true;
  }
}

std::size_t Acceptor::waiting() const noexcept {
  std::size_t count = 0;
  for (const Listener& listener : listeners_) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(listener.socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
      count += info.tcpi_unacked;  // For a listener, that is the length of its queue.
    } else {
      count += has_connection(listener.socket.get()) ? 1U : 0U;
    }
  }
  return count;
}

std::optional<Acceptor::Accepted> Acceptor::accept() {
  for (auto next = listeners_.begin(); next != listeners_.end(); ++next) {
    if (!next->ready) {
      continue;
    }
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    FileDescriptor socket(::accept4(next->socket.get(), reinterpret_cast<sockaddr*>(&address),
                                    &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      if (next->kind == Wire::Kind::tcp && !next->passes_options_on) {
        set_tcp_options(socket.get());
      }
      next->ready = has_connection(next->socket.get());
      next->passes_options_on = next->passes_options_on || !next->ready;
      listeners_.splice(listeners_.end(), listeners_, next);  // So that they take turns.
      const Peer peer = identify_peer(socket.get(), address);
      return Accepted{std::move(socket), next->kind, peer};
    }
    // If more is waiting, the next poll says so.
    next->ready = false;
    if (errno != EAGAIN && std::ranges::count(passing_errors, errno) == 0) {
      pause(errno);
      break;
    }
  }
  return std::nullopt;
}

// A listener stays readable while it cannot be accepted from, and so must not be polled.
void Acceptor::pause(int error) {
  IOLoop& loop = *streams_->loop;
  // First, so that a lack of memory cannot make the pause last for ever.
  if (!loop.reset_timeout(retry_, loop.time() + retry_period)) {
    retry_ = loop.call_later(retry_period, [this] { retry(); }, where_);
  }
  for (Listener& listener : listeners_) {
    listener.ready = false;
    loop.remove_handler(listener.socket.get());
  }
  paused_ = true;
  streams_->counters.accept_errors.add();
  if (warnings_.is_due(loop.time())) {
    loop.logger().warn("Cannot accept connections for now: {}", system_code(error).message());
  }
}

void Acceptor::retry() {
  paused_ = false;
  try {
    for (Listener& listener : listeners_) {
      streams_->loop->remove_handler(listener.socket.get());  // One that was added meanwhile.
      watch(listener);
    }
  } catch (const std::system_error& failure) {
    pause(failure.code().value());
  } catch (const std::bad_alloc&) {
    pause(ENOMEM);
  }
  on_waiting_();  // No event would say that another process has emptied the queue.
}

void Acceptor::resume() noexcept {
  if (paused_) {
    streams_->loop->reset_timeout(retry_, TimePoint());
  }
}

}  // namespace ioloop::net::detail
