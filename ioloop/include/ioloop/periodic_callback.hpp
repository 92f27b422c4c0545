#pragma once

#include <memory>
#include <source_location>

#include <ioloop/io_loop.hpp>

namespace ioloop {

namespace detail {

class Ticker;

/// Puts a new task into its argument.
using TaskSource = Function<void(asio::awaitable<void>&)>;

template <class F>
TaskSource make_task_source(F coroutine) {
  require_target(coroutine);
  return [own = std::move(coroutine)](asio::awaitable<void>& task) mutable { task = own(); };
}

}  // namespace detail

struct PeriodicOptions {
  /// Scales each period by a random factor within `1 ± jitter / 2`, so that many processes do not
  /// tick together. From 0 to 1.
  double jitter = 0;
};

/// Calls a function once each period, on a fixed grid. Ticks that are missed are skipped. An
/// exception goes to the loop's handler, and the ticking goes on.
///
/// It belongs to the same thread as its loop. It may be stopped, started or destroyed from inside
/// its own callback, and stopped or destroyed after the loop has been.
class PeriodicCallback {
 public:
  /// Throws std::invalid_argument for a period that is not positive, or a jitter out of range.
  PeriodicCallback(IOLoop& loop, Function<void()> callback, Delay period,
                   PeriodicOptions options = {},
                   std::source_location where = std::source_location::current());

  /// For a function that returns an `asio::awaitable<void>`. The next tick is chosen when the call
  /// ends, so calls never overlap. `stop` lets a call finish; destruction cancels it.
  template <class F>
    requires detail::Awaitable<std::invoke_result_t<F&>>
  PeriodicCallback(IOLoop& loop, F coroutine, Delay period, PeriodicOptions options = {},
                   std::source_location where = std::source_location::current())
      : PeriodicCallback(loop, {}, detail::make_task_source(std::move(coroutine)), period, options,
                         where) {}

  PeriodicCallback(const PeriodicCallback&) = delete;
  PeriodicCallback& operator=(const PeriodicCallback&) = delete;
  /// Stops it.
  ~PeriodicCallback();

  /// The first call comes one period from now. Does nothing if it is running.
  void start();
  void stop();
  [[nodiscard]] bool is_running() const noexcept;

 private:
  PeriodicCallback(IOLoop& loop, Function<void()> callback, detail::TaskSource tasks, Delay period,
                   PeriodicOptions options, std::source_location where);

  std::shared_ptr<detail::Ticker> ticker_;
};

}  // namespace ioloop
