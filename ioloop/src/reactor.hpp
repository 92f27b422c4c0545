#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/diagnostics/watchdog.hpp>
#include <ioloop/io_loop.hpp>
#include <ioloop/wait_ready.hpp>

#include "core/handlers.hpp"
#include "core/memory_trimmer.hpp"
#include "core/poller.hpp"
#include "core/timers.hpp"
#include "core/turn_clock.hpp"
#include "exception_hook.hpp"
#include "manual_time.hpp"
#include "signals/defaults.hpp"
#include "signals/signals.hpp"
#include "tasks/jobs.hpp"
#include "tasks/task_sites.hpp"

namespace ioloop::detail {

/// The parts of an IOLoop, and the turn that runs them.
class Reactor {
 public:
  Reactor(IOLoop& loop, LoopOptions options);

  /// `leave` is for a run that follows an interrupt, so that the next one ends the process.
  enum class OnInterrupt : std::uint8_t { stop, leave };

  /// A stall report looks for its frame.
  [[gnu::noinline]] StopReason run(OnInterrupt interrupt = OnInterrupt::stop);

  /// Async-signal-safe.
  void request_stop() noexcept;

  [[nodiscard]] bool is_running() const noexcept { return running_; }

  /// Whether the calling thread may use the loop.
  [[nodiscard]] bool is_ours() const noexcept {
    return usually(running_here == &callbacks) || (!running_ && !callbacks.inherited());
  }

  /// Itself. Throws std::logic_error unless `is_ours`.
  [[nodiscard]] Reactor& owned() {
    if (!is_ours()) [[unlikely]] {
      throw_not_ours();
    }
    return *this;
  }

  /// Throws std::logic_error if `run` would.
  void require_startable() const;

  /// The reactor that is running on this thread, or null.
  [[nodiscard]] static Reactor* current() noexcept;

  /// Made at the first call.
  [[nodiscard]] std::shared_ptr<const diagnostics::LoopMeter> meter();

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
  ManualTime manual;
  Signals signals{callbacks};
  TaskSites task_sites{callbacks, watchdog.activity(), owner};
  List<Wait> waits;
  std::unordered_map<int, List<ReadyWait>> descriptor_waits;
  Jobs jobs;
  ExceptionHook exception_hook{*logger};

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void throw_not_ours() const;
  void collect_news();
  void run_turns();
  void run_callbacks_and_timers();
  void poll_and_dispatch();
  void catch_up_with_time() noexcept;
  [[nodiscard]] TimePoint idle_until() const;
  [[nodiscard]] std::span<const epoll_event> poll_until(TimePoint wake);
  [[nodiscard]] bool has_work() const noexcept;

  template <class Phase>
  void run_phase(const Phase& phase);

  const Duration poll_interval_;
  const Duration busy_poll_;
  const bool default_signals_;
  std::optional<QuietWriteErrors> quiet_write_errors_;
  std::shared_ptr<diagnostics::LoopMeter> meter_;
  TurnClock clock_;
  TimePoint next_poll_;
  TimePoint rest_until_;
  MemoryTrimmer trimmer_{callbacks, timers};
  std::atomic<bool> running_{false};
  std::atomic<bool> stop_requested_{false};
};

}  // namespace ioloop::detail
