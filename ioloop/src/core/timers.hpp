#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <source_location>
#include <span>
#include <utility>
#include <vector>

#include <ioloop/detail/callback_queue.hpp>
#include <ioloop/diagnostics/activity.hpp>
#include <ioloop/diagnostics/loop_meter.hpp>
#include <ioloop/function.hpp>
#include <ioloop/timeout.hpp>

#include "core/free_slots.hpp"
#include "core/pages.hpp"
#include "core/timer_wheel.hpp"

namespace ioloop {
class IOLoop;
}

namespace ioloop::detail {

/// A loop's timers: their callbacks, their handles, and the running of those that are due.
class Timers {
 public:
  Timers();
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers() { discard(); }

  /// The caller then constructs the callback at `place`: to copy it there would stall the processor
  /// behind earlier cache misses. `trivial` promises that it will have nothing to destroy.
  Timeout add(TimePoint deadline, bool trivial, std::source_location where,
              Function<void()>*& place) {
    if (free_.empty()) [[unlikely]] {
      grow();
    }
    const Slot slot = free_.take();
    // The low bit of an id says whether removing the timer has to read its entry.
    const std::uint64_t id = (last_id_ += 2) | (trivial ? 0 : 1);
    Entry& timer = entry(slot);
    place = &timer.callback;
    timer.where = where;
    wheel_.id(slot) = id;
    wheel_.add(slot, deadline);
    return {id, slot, loop_};
  }

  bool reset(Timeout timeout, TimePoint deadline) {
    sweep();
    if (!is_ours(timeout) || wheel_.id(timeout.slot_) != timeout.id_) {
      return false;
    }
    wheel_.move(timeout.slot_, deadline);
    return true;
  }

  /// A timer with nothing to destroy is only noted, so that the cache misses of many overlap.
  void remove(Timeout timeout) {
    if (!is_ours(timeout)) [[unlikely]] {
      return;
    }
    if (timeout.id_ % 2 != 0) {
      remove_now({timeout.id_, timeout.slot_});
      return;
    }
    removed_[removed_count_++] = {timeout.id_, timeout.slot_};
    if (removed_count_ == removed_.size()) {
      remove_noted();
    }
  }

  /// Takes removed timers out of the wheel, and out of `size`.
  void sweep() noexcept {
    if (removed_count_ > 0) {
      remove_noted();
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return free_.in_use(); }

  /// No timer is due sooner.
  [[nodiscard]] TimePoint earliest() const noexcept { return wheel_.earliest(); }

  /// Picks the timers for `run_due`, so that any set after this wait for the next turn.
  void collect_due(TimePoint now) noexcept {
    turn_before_ = std::exchange(this_turn_, now);
    // Some are left over if an exception ended the last run. They go first, and alone.
    if (now >= earliest() && due_count_ == 0) {
      sweep();
      due_count_ = wheel_.collect(now);
    }
  }

  [[nodiscard]] std::size_t due_count() const noexcept { return due_count_; }

  /// After an exception, another call goes on with the next timer.
  /// A `meter` is told how late each is by `loop`'s time.
  void run_due(diagnostics::Activity& activity, diagnostics::LoopMeter* meter, const IOLoop& loop);

  /// The most timers that there were at once since `release_common`.
  [[nodiscard]] std::size_t peak() const noexcept { return free_.peak(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return free_.capacity(); }
  [[nodiscard]] std::size_t shelf_count() const noexcept { return shelves_.size(); }

  /// Gives the system the memory of a shelf's free slots, and says of how many.
  std::size_t release_shelf(std::size_t index) noexcept;

  /// The same for what belongs to no slot. No timer may be due.
  void release_common() noexcept;

  /// Removes every timer. False if there was none.
  bool discard();

 private:
  using Slot = TimerWheel::Slot;

  struct Handle {
    std::uint64_t id;
    Slot slot;
  };

  struct Entry {
    Function<void()> callback;
    std::source_location where;
  };
  static_assert(sizeof(Entry) == cache_line);

  // Entries never move, since a callback may add timers while it runs. They are on the heap, where
  // a leak checker sees what they own.
  static constexpr Slot shelf_size = 1024;
  struct alignas(page_bytes) Shelf {
    std::array<std::byte, shelf_size * sizeof(Entry)> bytes;
  };

  static constexpr Slot no_slot = ~Slot{0};

  Entry& entry(Slot slot) noexcept {
    return reinterpret_cast<Entry*>(shelves_[slot / shelf_size].get())[slot % shelf_size];
  }

  [[nodiscard]] bool is_ours(Timeout timeout) const {
    if (timeout.loop_ != loop_) [[unlikely]] {
      require_default(timeout);
      return false;
    }
    return true;
  }

  static void require_default(Timeout timeout);
  [[gnu::noinline]] void grow();
  void remove_now(Handle timer) noexcept;
  [[gnu::noinline]] void remove_noted() noexcept;
  void retire(Slot slot, std::uint64_t id) noexcept;
  void finish_running(std::uint64_t id) noexcept;

  std::uint32_t loop_;
  Slot running_ = no_slot;
  std::uint64_t last_id_ = 0;
  std::vector<std::unique_ptr<Shelf>> shelves_;
  std::size_t due_count_ = 0;
  std::size_t next_due_ = 0;
  TimePoint this_turn_;
  TimePoint turn_before_;
  std::size_t removed_count_ = 0;
  std::array<Handle, FreeSlots::group> removed_{};
  FreeSlots free_;
  TimerWheel wheel_;
};

}  // namespace ioloop::detail
