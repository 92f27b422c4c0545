#pragma once

#include <algorithm>
#include <cstddef>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/time.hpp>

#include "core/timers.hpp"
#include "core/turn_clock.hpp"

namespace ioloop::detail {

/// Decides when the memory that a burst of timers or callbacks has left goes back to the system.
class MemoryTrimmer {
 public:
  MemoryTrimmer(Callbacks& callbacks, Timers& timers) : callbacks_(callbacks), timers_(timers) {}

  /// Call before each poll. It gives back a little at a time, so as to be no stall.
  void step(TurnClock& clock) noexcept {
    if (!timers_have_surplus() && !callbacks_.has_surplus()) [[likely]] {
      due_at_ = TimePoint::max();
    } else {
      trim(clock);
    }
  }

  /// When `step` next has something to do.
  [[nodiscard]] TimePoint due_at() const noexcept { return due_at_; }

 private:
  static constexpr std::size_t slots_always_kept = 8192;

  /// How far one pass over the timers' shelves has come.
  struct Pass {
    std::size_t next_shelf = 0;
    std::size_t slots_released = 0;
  };

  // Timers that outlive a burst keep their neighbours' memory too, so another pass is due once
  // half of them have gone.
  [[nodiscard]] bool timers_have_surplus() const noexcept {
    const std::size_t needed = 2 * timers_.size();
    const std::size_t kept = needed < survivors_ ? slots_kept_ : 0;
    return std::max(timers_.peak(), kept) > needed + slots_always_kept;
  }

  void trim(TurnClock& clock) noexcept;
  void trim_timers() noexcept;

  Callbacks& callbacks_;
  Timers& timers_;
  TimePoint due_at_ = TimePoint::max();
  Pass pass_;
  // What the last whole pass left.
  std::size_t survivors_ = 0;
  std::size_t slots_kept_ = 0;
};

}  // namespace ioloop::detail
