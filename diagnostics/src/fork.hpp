#pragma once

#include <atomic>
#include <mutex>

#include <ioloop/diagnostics/clock.hpp>

namespace ioloop::diagnostics {

/// Keeps `fork` and work that holds a library's lock apart, so that no child inherits the lock
/// held. It is made of atomics alone, for the signal handler's sake.
class ForkGate {
 public:
  /// Admits its holder to the gate, unless another thread's fork outlasts `patience`.
  class Pass {
   public:
    Pass(ForkGate& gate, Duration patience) noexcept;
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

    explicit operator bool() const noexcept { return gate_ != nullptr; }

   private:
    ForkGate* gate_ = nullptr;
  };

  /// Admits nobody more, and waits at most `patience` for those inside.
  void close(Duration patience) noexcept;
  void open() noexcept;
  void reset() noexcept;

 private:
  std::atomic<int> inside_{0};
  std::atomic<int> forks_{0};
};

/// Held while libunwind runs: it takes a mutex of its own. A fork waits as long as that takes.
extern ForkGate capture_gate;

/// Held while a reporter logs or runs an action. A fork waits a quarter of a second for it.
extern ForkGate report_gate;

/// Guards what watchdogs share across the process. It is never inherited locked.
[[nodiscard]] std::unique_lock<std::mutex> lock_shared_state();

}  // namespace ioloop::diagnostics
