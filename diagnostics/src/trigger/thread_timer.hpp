#pragma once

#include <ctime>

#include <ioloop/diagnostics/clock.hpp>

#include "trigger/timer_signal.hpp"

namespace ioloop::diagnostics {

/// A one-shot timer that signals the thread that made it. Neither fork nor exec inherits it.
class ThreadTimer {
 public:
  /// Throws std::runtime_error if no signal or timer is to be had.
  explicit ThreadTimer(SignalHandler handler);
  ThreadTimer(const ThreadTimer&) = delete;
  ThreadTimer& operator=(const ThreadTimer&) = delete;
  ~ThreadTimer();

  [[nodiscard]] timer_t id() const noexcept { return id_; }

  /// Fires `timer` at `when`; the clock's epoch disarms it. Async-signal-safe, and harmless for a
  /// timer that has been destroyed.
  static void set(timer_t timer, TimePoint when) noexcept;

 private:
  TimerSignal signal_;
  timer_t id_{};
};

}  // namespace ioloop::diagnostics
