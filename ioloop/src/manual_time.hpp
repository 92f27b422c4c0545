#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include <ioloop/time.hpp>

namespace ioloop::detail {

/// The state behind a `ManualClock`, and how its time moves while the loop has nothing to do.
struct ManualTime {
  [[nodiscard]] bool in_use() const noexcept {
    return now.load(std::memory_order_relaxed) != TimePoint();
  }

  /// Whether an idle loop sleeps, since only another thread or a descriptor can give it work.
  [[nodiscard]] bool stands_still(TimePoint next_timer) const noexcept {
    return !stop_at && !skips_to(next_timer) && next_timer > now.load();
  }

  /// Moves on as far as an idle loop may. True if that is the end of a `run_for`.
  [[nodiscard]] bool pass(TimePoint next_timer) noexcept {
    if (stop_at || skips_to(next_timer)) {
      now = std::max(now.load(), std::min(next_timer, stop_at.value_or(TimePoint::max())));
    }
    return stop_at && next_timer > now.load();
  }

  /// The clock's epoch means that the loop keeps real time.
  std::atomic<TimePoint> now{TimePoint()};
  std::optional<TimePoint> stop_at;
  bool skips_sleeps = false;

 private:
  [[nodiscard]] bool skips_to(TimePoint next_timer) const noexcept {
    return skips_sleeps && next_timer != TimePoint::max();
  }
};

}  // namespace ioloop::detail
