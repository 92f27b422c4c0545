#pragma once

#include "trigger/disposition.hpp"

namespace ioloop::diagnostics {

/// A share in the one real-time signal that all thread timers send: the highest that the program
/// had left alone. It is unblocked in the constructing thread, which must also destroy this.
class TimerSignal {
 public:
  /// Throws std::runtime_error if every real-time signal is in use.
  explicit TimerSignal(SignalHandler handler);
  TimerSignal(const TimerSignal&) = delete;
  TimerSignal& operator=(const TimerSignal&) = delete;
  ~TimerSignal();

  /// The signal, or zero while this process has no share in one. Async-signal-safe.
  [[nodiscard]] static int number() noexcept;

 private:
  bool was_blocked_ = false;
};

}  // namespace ioloop::diagnostics
