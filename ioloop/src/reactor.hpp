#pragma once

#include <atomic>
#include <memory>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/diagnostics/watchdog.hpp>
#include <ioloop/io_loop.hpp>

#include "handlers.hpp"
#include "poller.hpp"
#include "timers.hpp"

namespace ioloop::detail {

/// The parts of an IOLoop, and the turn that runs them.
class Reactor {
 public:
  Reactor(IOLoop& loop, LoopOptions options);

  void run();
  void stop();

  [[nodiscard]] bool is_running() const noexcept { return running_; }

  /// The reactor that is running on this thread, or null.
  [[nodiscard]] static Reactor* current() noexcept;

  /// Destroys all pending work. What that adds is destroyed too.
  void discard_work();

  /// For a forked child: closes its copies of our descriptors.
  void close_inherited() noexcept;

  Callbacks callbacks;
  IOLoop& owner;
  const std::shared_ptr<spdlog::logger> logger;
  diagnostics::Watchdog watchdog{logger};
  Poller poller{callbacks.waker().fd()};
  Handlers handlers{poller};
  Timers timers;
  ExceptionHandler exception_handler;

 private:
  void run_turns();
  void run_callbacks_and_timers();
  void poll_and_dispatch();
  bool prepare_to_sleep();

  template <class Phase>
  void run_phase(const Phase& phase);
  void on_exception();

  const Duration poll_interval_;
  TimePoint now_;
  TimePoint next_poll_;
  TimePoint rest_until_;
  std::atomic<bool> running_{false};
  std::atomic<bool> stop_requested_{false};
};

}  // namespace ioloop::detail
