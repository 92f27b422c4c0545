#pragma once

#include <atomic>

namespace ioloop::detail {

/// A lock for a few instructions. Unlocking is a plain store, so it costs half of what a mutex
/// does.
class SpinLock {
 public:
  void lock() noexcept {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }

  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  void wait() noexcept;

  std::atomic<bool> locked_{false};
};

}  // namespace ioloop::detail
