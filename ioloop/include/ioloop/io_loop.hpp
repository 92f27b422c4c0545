#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <spdlog/fwd.h>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/diagnostics/watchdog.hpp>
#include <ioloop/events.hpp>
#include <ioloop/function.hpp>
#include <ioloop/time.hpp>
#include <ioloop/timeout.hpp>

namespace ioloop {

namespace detail {
class Reactor;
}

using diagnostics::abort_on_stall;
using diagnostics::log_stack;
using diagnostics::Origin;
using diagnostics::Recovery;
using diagnostics::StallAction;
using diagnostics::StallReport;
using diagnostics::Trigger;
using diagnostics::WatchdogOptions;

/// Receives an exception that left a callback, and the call that registered that callback.
using ExceptionHandler = std::function<void(std::exception_ptr, const Origin&)>;

struct LoopOptions {
  /// Gets stall reports and exceptions; null means standard error. Its sinks must be thread-safe.
  std::shared_ptr<spdlog::logger> logger{};
  /// While callbacks keep the loop busy, it polls at the end of the first turn that is this long
  /// after the last poll. Zero polls on every turn, as Tornado does.
  Duration poll_interval = std::chrono::microseconds(20);
};

/// An event loop: callbacks, timers and descriptor handlers, run one at a time on one thread.
///
/// While it is not running, a loop may be used from any one thread. While it runs it belongs to the
/// thread in `start()`, and other threads may call only `add_callback`, `stop`, `time` and
/// `logger`. Any other call from them throws std::logic_error, and so does use in a forked child.
///
/// Nothing is ever called from inside the call that registers it, and anything may be removed from
/// inside its own callback. An empty callback is refused with std::invalid_argument.
class IOLoop {
 public:
  /// Throws std::system_error when out of descriptors, and std::invalid_argument for a logger with
  /// a single-threaded (`_st`) sink.
  explicit IOLoop(LoopOptions options = {});
  IOLoop(const IOLoop&) = delete;
  IOLoop& operator=(const IOLoop&) = delete;

  /// Delivers stall reports in flight, and destroys pending callbacks without running them. It
  /// closes none of the user's descriptors. `start()` must have returned. In a forked child it
  /// touches nothing of the parent's.
  ~IOLoop();

  /// The loop that is running on this thread, or null.
  [[nodiscard]] static IOLoop* current() noexcept;

  // Running

  /// Runs until `stop()`, even with nothing to do. It may be called again afterwards, on any
  /// thread. Throws std::logic_error if this loop is running, or another is running on this thread.
  void start();

  /// Makes `start()` return once the current turn is over. If the loop is not running, the next
  /// `start()` returns at once. For any thread, and for signal handlers.
  void stop();

  // Callbacks

  /// Runs `callback` on the next turn, after every callback added before it. For any thread.
  template <detail::Callable F>
  void add_callback(F callback, std::source_location where = std::source_location::current()) {
    detail::require_target(callback);
    callbacks_.add(std::move(callback), where);
  }

  /// Replaces the hook for exceptions, or for an empty one restores the default, which logs them.
  /// The loop goes on afterwards. If the hook throws, `start()` does, and no work is lost.
  void set_exception_handler(ExceptionHandler handler);

  // Timers

  /// The time by which timers run.
  [[nodiscard]] TimePoint time() const noexcept { return Clock::now(); }

  /// Runs `callback` once, no sooner than `deadline`. Timers run in order of deadline, and then of
  /// creation.
  template <detail::Callable F>
  Timeout call_at(TimePoint deadline, F callback,
                  std::source_location where = std::source_location::current()) {
    detail::require_target(callback);
    if constexpr (Function<void()>::fits_in_place<F>) {
      Function<void()>* place = nullptr;
      const Timeout timeout =
          add_timer(deadline, std::is_trivially_destructible_v<F>, where, place);
      std::construct_at(place, std::move(callback));
      return timeout;
    } else {
      return call_at(deadline, detail::Boxed<F>(std::move(callback)), where);
    }
  }

  /// As `call_at`, counted from this call.
  template <detail::Callable F>
  Timeout call_later(Delay delay, F callback,
                     std::source_location where = std::source_location::current()) {
    return call_at(delay.after(time()), std::move(callback), where);
  }

  /// Gives a timer a new deadline; from inside its own callback, that makes it run again. Returns
  /// false, and does nothing, if the timer has finished or been removed.
  /// Throws std::invalid_argument for another loop's timer.
  bool reset_timeout(Timeout timeout, TimePoint deadline);
  bool reset_timeout(Timeout timeout, Delay delay) {
    return reset_timeout(timeout, delay.after(time()));
  }

  /// Cancels a timer, even one that is already due, and destroys its callback. Does nothing if it
  /// has finished or been removed. Throws std::invalid_argument for another loop's timer.
  void remove_timeout(Timeout timeout);

  // Descriptors

  /// Calls `handler` after each poll for as long as `fd` is ready for any of `events`, or has an
  /// error. Throws std::invalid_argument if `fd` already has a handler, and std::system_error if it
  /// is not open or cannot be polled, as a regular file cannot.
  void add_handler(int fd, Function<void(int fd, Events ready)> handler, Events events,
                   std::source_location where = std::source_location::current());

  /// Changes what the handler waits for, with effect on events that are already fetched.
  /// Throws std::invalid_argument if `fd` has no handler.
  void update_handler(int fd, Events events);

  /// The handler is not called again. Do this before closing `fd`. Does nothing if there is none.
  void remove_handler(int fd);

  // Stalls

  /// Logs the stack whenever the loop goes `threshold` without polling. Zero turns it off.
  void set_blocking_log_threshold(Delay threshold, WatchdogOptions options = {}) {
    set_blocking_signal_threshold(threshold, log_stack, std::move(options));
  }

  /// Calls `action`, on a thread of the watchdog's own, whenever the loop goes `threshold` without
  /// polling. Zero turns it off. It replaces any earlier setting, whose reports in flight are
  /// delivered first. Throws std::invalid_argument for an empty action or a negative threshold.
  void set_blocking_signal_threshold(Delay threshold, StallAction action,
                                     WatchdogOptions options = {});

  /// No stall is reported while the result exists. For work that is known to be slow. The result
  /// belongs to the same thread as the loop, and must not outlive it.
  [[nodiscard]] diagnostics::Watchdog::Pause pause_watchdog();

  /// The trigger in use. Empty unless the loop is running with a threshold.
  [[nodiscard]] std::optional<Trigger> blocking_trigger() const;

  [[nodiscard]] spdlog::logger& logger() const noexcept;

 private:
  [[nodiscard]] detail::Reactor& owned() const;
  Timeout add_timer(TimePoint deadline, bool trivial, std::source_location where,
                    Function<void()>*& place);

  std::unique_ptr<detail::Reactor> reactor_;
  detail::Callbacks& callbacks_;
};

}  // namespace ioloop
