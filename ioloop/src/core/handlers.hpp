#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <span>
#include <vector>

#include <ioloop/diagnostics/activity.hpp>
#include <ioloop/events.hpp>
#include <ioloop/function.hpp>

#include "core/poller.hpp"

namespace ioloop::detail {

/// A loop's descriptor handlers.
class Handlers {
 public:
  explicit Handlers(Poller& poller) : poller_(poller) {}

  void add(int fd, Function<void(int, Events)>& callback, Events events,
           std::source_location where);
  void update(int fd, Events events);
  void remove(int fd) noexcept;

  /// Calls the handler of each event, taking it off `events` first, so that after an exception
  /// another call goes on with the next.
  void dispatch(std::span<const epoll_event>& events, diagnostics::Activity& activity);

  /// Call before each poll. A descriptor that was closed before its handler was removed stays in
  /// the epoll set while a duplicate is open, and can no longer be named to take it out. If such a
  /// one has become ready, this makes a new set.
  void drop_orphans() {
    if (saw_orphan_) [[unlikely]] {
      rebuild();
    }
  }

  /// Destroys every handler. False if there was none.
  bool discard() noexcept;

 private:
  struct Handler {
    Function<void(int, Events)> callback;
    std::source_location where;
    // The descriptor and a serial number, so that a fetched event is not taken for a later
    // handler's.
    std::uint64_t token;
    Events events;
  };

  [[nodiscard]] Handler* find(int fd) const noexcept;
  void rebuild();

  Poller& poller_;
  std::vector<std::unique_ptr<Handler>> by_fd_;
  std::uint32_t serial_ = 0;
  const Handler* running_ = nullptr;
  std::unique_ptr<Handler> removed_while_running_;
  bool may_have_orphans_ = false;
  bool saw_orphan_ = false;
};

}  // namespace ioloop::detail
