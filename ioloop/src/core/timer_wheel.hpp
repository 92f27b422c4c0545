#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include <ioloop/time.hpp>

#include "core/bucket_lists.hpp"

namespace ioloop::detail {

/// Deadlines by slot number, exact to the nanosecond, with constant time to add, move and remove.
///
/// A time is read as base-64 digits. A deadline is filed under the first digit in which it differs
/// from `base_`, the time of the last collection. So buckets are in order of time, and a collection
/// touches only those that time has reached, filing what is not yet due more finely.
class TimerWheel {
 public:
  using Slot = std::uint32_t;

  /// Makes the slots below `count` usable. Nothing else allocates.
  void grow(std::size_t count);

  [[nodiscard]] bool empty() const noexcept { return levels_in_use_ == 0; }
  [[nodiscard]] bool holds(Slot slot) const noexcept { return nodes_[slot].cell != 0; }

  void prefetch(Slot slot) const noexcept { __builtin_prefetch(&nodes_[slot], 1); }

  /// No deadline is sooner. It may be one that has since been removed or put off.
  [[nodiscard]] TimePoint earliest() const noexcept {
    if (empty()) {
      return TimePoint::max();
    }
    const auto level = static_cast<unsigned>(std::countr_zero(levels_in_use_));
    return buckets_[level * digits + static_cast<unsigned>(std::countr_zero(in_use_[level]))]
        .earliest;
  }

  void add(Slot slot, TimePoint deadline) noexcept {
    const std::uint64_t key = ticks(std::max(deadline, base_));
    const unsigned level = level_of(key);
    const unsigned digit = digit_of(key, level);
    const unsigned index = level * digits + digit;
    Bucket& bucket = buckets_[index];
    lists_.push(bucket.top, slot);
    bucket.earliest = std::min(bucket.earliest, deadline);
    in_use_[level] |= std::uint64_t{1} << digit;
    levels_in_use_ |= 1U << level;
    nodes_[slot] = {deadline, bucket.top, index};
  }

  /// Does nothing if the slot is not held.
  void remove(Slot slot) noexcept {
    Node& node = nodes_[slot];
    if (node.cell == 0) {
      return;
    }
    Bucket& bucket = buckets_[node.bucket];
    const Slot last = lists_.pop(bucket.top);
    lists_[node.cell] = last;
    nodes_[last].cell = node.cell;
    node.cell = 0;
    if (bucket.top == BucketLists::empty) {
      clear(node.bucket);
    }
  }

  /// Adds the slot if it is not held.
  void move(Slot slot, TimePoint deadline) noexcept {
    Node& node = nodes_[slot];
    // A timer that stays behind its bucket's bound is filed anew only when that bucket comes due.
    if (node.cell != 0 && deadline >= buckets_[node.bucket].earliest) {
      node.deadline = deadline;
    } else {
      remove(slot);
      add(slot, deadline);
    }
  }

  /// Removes each slot whose deadline is not after `now`, and calls `due(slot, deadline)` for it,
  /// in no particular order. `now` never goes back.
  template <class Due>
  void collect(TimePoint now, const Due& due) noexcept {
    const unsigned top_level = level_of(ticks(now));
    base_ = now;
    for (unsigned level = 0; level <= top_level; ++level) {
      std::uint64_t reached = in_use_[level];
      if (level == top_level) {
        reached &= ~std::uint64_t{0} >> (digits - 1 - digit_of(ticks(now), level));
      }
      for (; reached != 0; reached &= reached - 1) {
        const unsigned index = level * digits + static_cast<unsigned>(std::countr_zero(reached));
        BucketLists::Cell top = buckets_[index].top;
        clear(index);
        while (top != BucketLists::empty) {
          prefetch(lists_.peek_ahead(top));
          const Slot slot = lists_.pop(top);
          Node& node = nodes_[slot];
          if (node.deadline <= now) {
            node.cell = 0;
            due(slot, node.deadline);
          } else {
            add(slot, node.deadline);
          }
        }
      }
    }
  }

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr unsigned digits = 1U << digit_bits;
  static constexpr unsigned levels = 11;

  struct Node {
    TimePoint deadline;
    BucketLists::Cell cell = 0;  // Zero while it is not held.
    unsigned bucket = 0;
  };

  struct Bucket {
    TimePoint earliest = TimePoint::max();
    BucketLists::Cell top = BucketLists::empty;
  };

  static std::uint64_t ticks(TimePoint time) noexcept {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  }
  [[nodiscard]] unsigned level_of(std::uint64_t key) const noexcept {
    return static_cast<unsigned>(63 - std::countl_zero((key ^ ticks(base_)) | 1)) / digit_bits;
  }
  static unsigned digit_of(std::uint64_t key, unsigned level) noexcept {
    return static_cast<unsigned>(key >> (level * digit_bits)) % digits;
  }

  void clear(unsigned index) noexcept {
    buckets_[index] = {};
    const unsigned level = index / digits;
    in_use_[level] &= ~(std::uint64_t{1} << index % digits);
    if (in_use_[level] == 0) {
      levels_in_use_ &= ~(1U << level);
    }
  }

  TimePoint base_;
  unsigned levels_in_use_ = 0;
  std::array<std::uint64_t, levels> in_use_{};
  std::vector<Node> nodes_;
  BucketLists lists_;
  std::array<Bucket, std::size_t{levels} * digits> buckets_;
};

}  // namespace ioloop::detail
