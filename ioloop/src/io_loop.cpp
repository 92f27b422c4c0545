#include <exception>
#include <utility>

#include <spdlog/logger.h>

#include <ioloop/io_loop.hpp>

#include "reactor.hpp"

namespace ioloop {

detail::Reactor& detail::reactor_of(IOLoop& loop) noexcept { return *loop.reactor_; }

void detail::report_failure(IOLoop& loop, const std::exception_ptr& error, const Origin& origin,
                            bool we_cancelled) {
  if (error && !(we_cancelled ? merely_unwound(error) : is_cancellation(error))) {
    reactor_of(loop).exception_hook.report_aside(error, origin);
  }
}

IOLoop::IOLoop(LoopOptions options)
    : reactor_(std::make_unique<detail::Reactor>(*this, std::move(options))),
      callbacks_(reactor_->callbacks),
      manual_time_(reactor_->manual.now) {}

IOLoop::~IOLoop() {
  if (callbacks_.inherited()) {
    // The pending work is the parent's, and its other threads may have been changing it.
    reactor_->close_inherited();
    callbacks_.abandon();
    diagnostics::abandon(reactor_.release());
  } else if (reactor_->is_running()) {
    // As when `exit` destroys a static loop. The frames of `start()` still use the reactor.
    if (detail::running_here == &callbacks_) {
      reactor_->watchdog.disable();
    } else {
      logger().error("An IOLoop was destroyed while it was running on another thread");
    }
    diagnostics::abandon(reactor_.release());
  } else {
    reactor_->watchdog.disable();
    reactor_->signals.discard();  // Before a wait that SIGTERM should be able to end.
    reactor_->jobs.close();
    shutdown();  // Asio's services let go of their handlers, but stay for the frames that use them.
    reactor_->discard_work();
    destroy();
  }
}

IOLoop* IOLoop::current() noexcept {
  const detail::Reactor* reactor = detail::Reactor::current();
  return reactor != nullptr ? &reactor->owner : nullptr;
}

detail::Reactor& IOLoop::owned() const { return reactor_->owned(); }

StopReason IOLoop::start() { return reactor_->run(); }

void IOLoop::stop() {
  callbacks_.require_own_process();
  reactor_->request_stop();
}

void IOLoop::set_exception_handler(ExceptionHandler handler) {
  owned().exception_hook.set(std::move(handler));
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

SignalHandler IOLoop::add_signal_handler(int signo, SignalHandler handler,
                                         std::source_location where) {
  return owned().signals.add(signo, std::move(handler), where);
}

bool IOLoop::remove_signal_handler(int signo) { return owned().signals.remove(signo); }

bool IOLoop::push_from_signal(Function<void()> callback, std::source_location where) noexcept {
  return reactor_->signals.push(callback, where);
}

Executor IOLoop::get_executor(std::source_location where) {
  return Executor(reactor_->task_sites.at(where));
}

void IOLoop::set_default_executor(asio::any_io_executor executor) {
  owned().jobs.set_executor(std::move(executor));
}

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

std::shared_ptr<const diagnostics::StallHistory> IOLoop::stall_history() const {
  return reactor_->watchdog.history();
}

std::shared_ptr<const diagnostics::LoopMeter> IOLoop::meter() { return owned().meter(); }

spdlog::logger& IOLoop::logger() const noexcept { return *reactor_->logger; }

}  // namespace ioloop
