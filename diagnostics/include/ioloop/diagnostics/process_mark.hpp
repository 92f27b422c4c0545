#pragma once

#include <atomic>
#include <cstdint>

namespace ioloop::diagnostics {

/// Remembers the process that made it, and tells it from a forked child without a system call.
class ProcessMark {
 public:
  ProcessMark();

  /// True in a process that got this object through `fork`. Async-signal-safe.
  [[nodiscard]] bool inherited() const noexcept {
    return generation_ != forks_above_.load(std::memory_order_relaxed);
  }

 private:
  static std::atomic<std::uint32_t> forks_above_;

  std::uint32_t generation_;
};

/// Leaves an object undestroyed for good, and reachable, so that a leak checker does not object.
/// For what a forked child has inherited, and cannot safely destroy.
void abandon(const void* object) noexcept;

}  // namespace ioloop::diagnostics
