#include "core/memory_trimmer.hpp"

#include <algorithm>
#include <chrono>

namespace ioloop::detail {
namespace {

// One burst is often followed by another.
constexpr Duration surplus_kept_for = std::chrono::seconds(1);

// About a megabyte.
constexpr std::size_t shelves_at_once = 12;

}  // namespace

void MemoryTrimmer::trim(TurnClock& clock) noexcept {
  if (due_at_ == TimePoint::max()) {
    due_at_ = clock.read() + surplus_kept_for;
    pass_ = {};
  } else if (due_at_ <= clock.now()) {
    trim_timers();
    callbacks_.release_some();
  }
}

void MemoryTrimmer::trim_timers() noexcept {
  if (!timers_have_surplus() || timers_.due_count() > 0) {
    return;
  }
  const std::size_t end = std::min(pass_.next_shelf + shelves_at_once, timers_.shelf_count());
  for (; pass_.next_shelf < end; ++pass_.next_shelf) {
    pass_.slots_released += timers_.release_shelf(pass_.next_shelf);
  }
  if (pass_.next_shelf == timers_.shelf_count()) {
    timers_.release_common();
    survivors_ = timers_.size();
    slots_kept_ = timers_.capacity() - pass_.slots_released;
    pass_ = {};
  }
}

}  // namespace ioloop::detail
