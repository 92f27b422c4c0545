#include "core/timers.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <stdexcept>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/detail/on_exit.hpp>
#include <ioloop/io_loop.hpp>

namespace ioloop::detail {
namespace {

constinit std::atomic<std::uint32_t> loops_made{0};

constexpr std::size_t slots_in_cache = 4096;

}  // namespace

Timers::Timers() : loop_(++loops_made) {}

void Timers::run_due(diagnostics::Activity& activity, diagnostics::LoopMeter* meter,
                     const IOLoop& loop) {
  while (next_due_ < due_count_ && running_here != nullptr) {
    const TimerWheel::Due due = wheel_.due(next_due_++);
    constexpr std::size_t lookahead = 8;
    const Slot soon = wheel_.due(std::min(next_due_ + lookahead, due_count_ - 1)).slot;
    __builtin_prefetch(&entry(soon));
    wheel_.prefetch(soon);
    // An earlier callback of this turn may have removed or reset it.
    sweep();
    if (wheel_.id(due.slot) == due.id && !wheel_.holds(due.slot)) {
      running_ = due.slot;
      const OnExit finish([&] { finish_running(due.id); });
      Entry& timer = entry(due.slot);
      // A deadline that had passed by the turn before was past when it was set, and means "at
      // once".
      if (meter != nullptr && due.deadline >= turn_before_) {
        meter->on_timer(loop.time() - due.deadline);
      }
      activity.enter(diagnostics::Work::timer, timer.where);
      timer.callback();
    }
  }
  due_count_ = 0;
  next_due_ = 0;
}

std::size_t Timers::release_shelf(std::size_t index) noexcept {
  std::size_t released = 0;
  const auto release = [&](std::size_t first, std::size_t count) {
    release_pages(std::as_writable_bytes(std::span(&entry(static_cast<Slot>(first)), count)));
    wheel_.release(first, count);
    released += count;
  };
  free_.for_each_run(index * shelf_size, (index + 1) * shelf_size, release);
  return released;
}

void Timers::release_common() noexcept {
  wheel_.release_common();
  free_.forget_peak();
}

bool Timers::discard() {
  sweep();
  bool any = false;
  for (Slot slot = 0; slot < free_.capacity() && size() > 0; ++slot) {
    if (const std::uint64_t id = wheel_.id(slot); id != 0) {
      any = true;
      remove_now({id, slot});
    }
  }
  return any;
}

void Timers::require_default(Timeout timeout) {
  if (timeout != Timeout{}) {
    throw std::invalid_argument("this Timeout belongs to another IOLoop");
  }
}

// Everything that a timer will need is allocated here, so that removing and firing cannot fail.
void Timers::grow() {
  const std::size_t count = free_.capacity() + FreeSlots::group;
  wheel_.grow(count);
  if (shelves_.size() * shelf_size < count) {
    shelves_.push_back(std::make_unique_for_overwrite<Shelf>());
  }
  free_.grow(count);
}

void Timers::remove_now(Handle timer) noexcept {
  if (std::uint64_t& id = wheel_.id(timer.slot); id == timer.id) {
    id = 0;
    if (timer.slot != running_) {
      retire(timer.slot, timer.id);
    }
  }
}

[[gnu::flatten]] void Timers::remove_noted() noexcept {
  const auto noted = std::span(removed_).first(std::exchange(removed_count_, 0));
  if (size() > slots_in_cache) {
    for (const Handle timer : noted) {
      wheel_.prefetch(timer.slot);
      __builtin_prefetch(&entry(timer.slot), 1);  // For the slot's next timer.
    }
  }
  for (const Handle timer : noted) {
    remove_now(timer);
  }
}

inline void Timers::retire(Slot slot, std::uint64_t id) noexcept {
  wheel_.remove(slot);
  if (id % 2 != 0) {
    // Before the slot is free, since the destructor may use the loop.
    entry(slot).callback.reset();
  }
  free_.give(slot);
}

void Timers::finish_running(std::uint64_t id) noexcept {
  const Slot slot = std::exchange(running_, no_slot);
  if (wheel_.id(slot) == 0 || !wheel_.holds(slot)) {
    wheel_.id(slot) = 0;
    retire(slot, id);
  }
}

}  // namespace ioloop::detail
