#pragma once

#include <source_location>
#include <system_error>
#include <tuple>
#include <utility>

#include <ioloop/detail/operation.hpp>
#include <ioloop/events.hpp>

namespace ioloop {
namespace detail {

class ReadyWait : public Wait, public Link<ReadyWait> {
 public:
  using Signature = void(std::error_code, Events);

 protected:
  void start(int fd, Events events);
  [[nodiscard]] std::tuple<std::error_code, Events> results() const {
    return {error(), error() ? Events::none : events_};
  }

 private:
  void withdraw() override;
  static void on_ready(Reactor& reactor, int fd, Events ready);
  static void update_handler(Reactor& reactor, int fd);

  int fd_ = -1;
  Events events_;  // Wanted, and then found.
};

}  // namespace detail

/// Completes when `fd` is ready for any of `events`, or has an error. A regular file always is.
/// Several waits may share a descriptor; it must stay open until they end. Fails with EEXIST if
/// `fd` has a handler from `add_handler`. Signature: `void(std::error_code, Events ready)`.
template <class Token = UseAwaitable>
auto wait_ready(IOLoop& loop, int fd, Events events, Token&& token = {},
                std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::ReadyWait>(&loop, where, std::forward<Token>(token), fd, events);
}

/// The same, for a coroutine on the loop that runs it.
inline asio::awaitable<Events> wait_ready(
    int fd, Events events, std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::ReadyWait>(nullptr, where, UseAwaitable(), fd, events);
}

}  // namespace ioloop
