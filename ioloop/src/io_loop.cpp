#include <stdexcept>
#include <tuple>
#include <utility>

#include <spdlog/logger.h>

#include <ioloop/io_loop.hpp>

#include "reactor.hpp"

namespace ioloop {
namespace {

[[gnu::cold]] void require_idle(const detail::Reactor& reactor) {
  reactor.callbacks.require_own_process();
  if (reactor.is_running()) {
    throw std::logic_error(
        "this IOLoop is running on another thread: pass the work to it with add_callback");
  }
}

}  // namespace

IOLoop::IOLoop(LoopOptions options)
    : reactor_(std::make_unique<detail::Reactor>(*this, std::move(options))),
      callbacks_(reactor_->callbacks) {}

IOLoop::~IOLoop() {
  if (callbacks_.inherited()) {
    // The pending work is the parent's, and its other threads may have been changing it.
    reactor_.release()->close_inherited();
  } else if (reactor_->is_running()) {
    // As when `exit` destroys a static loop. The frames of `start()` still use the reactor.
    if (detail::running_here == &callbacks_) {
      reactor_->watchdog.disable();
    } else {
      logger().error("An IOLoop was destroyed while it was running on another thread");
    }
    std::ignore = reactor_.release();
  } else {
    reactor_->watchdog.disable();
    reactor_->discard_work();
  }
}

IOLoop* IOLoop::current() noexcept {
  const detail::Reactor* reactor = detail::Reactor::current();
  return reactor != nullptr ? &reactor->owner : nullptr;
}

detail::Reactor& IOLoop::owned() const {
  if (detail::running_here != &callbacks_) [[unlikely]] {
    require_idle(*reactor_);
  }
  return *reactor_;
}

void IOLoop::start() { reactor_->run(); }

void IOLoop::stop() { reactor_->stop(); }

void IOLoop::set_exception_handler(ExceptionHandler handler) {
  owned().exception_handler = std::move(handler);
}

Timeout IOLoop::add_timer(TimePoint deadline, bool trivial, std::source_location where,
                          Function<void()>*& place) {
  return owned().timers.add(deadline, trivial, where, place);
}

bool IOLoop::reset_timeout(Timeout timeout, TimePoint deadline) {
  return owned().timers.reset(timeout, deadline);
}

void IOLoop::remove_timeout(Timeout timeout) { owned().timers.remove(timeout); }

void IOLoop::add_handler(int fd, Function<void(int, Events)> handler, Events events,
                         std::source_location where) {
  detail::require_target(handler);
  owned().handlers.add(fd, handler, events, where);
}

void IOLoop::update_handler(int fd, Events events) { owned().handlers.update(fd, events); }

void IOLoop::remove_handler(int fd) { owned().handlers.remove(fd); }

void IOLoop::set_blocking_signal_threshold(Delay threshold, StallAction action,
                                           WatchdogOptions options) {
  if (threshold.value() == Duration::zero()) {
    owned().watchdog.disable();
  } else {
    owned().watchdog.enable(threshold.value(), std::move(action), std::move(options));
  }
}

diagnostics::Watchdog::Pause IOLoop::pause_watchdog() {
  return diagnostics::Watchdog::Pause(owned().watchdog);
}

std::optional<Trigger> IOLoop::blocking_trigger() const { return owned().watchdog.trigger(); }

spdlog::logger& IOLoop::logger() const noexcept { return *reactor_->logger; }

}  // namespace ioloop
