#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <source_location>
#include <utility>

#include <ioloop/function.hpp>

namespace ioloop::detail {

/// A fixed ring that signal handlers on any threads fill and the loop empties. Nobody ever waits
/// for anybody, so a handler may interrupt another's `push`.
class SignalQueue {
 public:
  /// False if it is full.
  bool push(Function<void()>& callback, std::source_location where) noexcept {
    std::size_t place = claimed_;
    do {
      // If `place` is stale this goes negative, and the exchange below fails.
      if (static_cast<std::ptrdiff_t>(place - taken_) >= std::ssize(entries_)) {
        return false;
      }
    } while (!claimed_.compare_exchange_weak(place, place + 1));
    Entry& entry = entries_[place % entries_.size()];
    entry.callback = std::move(callback);
    entry.where = where;
    entry.ready = true;
    return true;
  }

  /// Calls `take(callback, where)` for up to one ring's worth, as far as they are complete.
  template <class Take>
  void drain(const Take& take) {
    for (const std::size_t end = claimed_; taken_ != end; ++taken_) {
      Entry& entry = entries_[taken_ % entries_.size()];
      if (!entry.ready) {
        return;
      }
      take(std::move(entry.callback), entry.where);
      entry.ready = false;
    }
  }

 private:
  struct Entry {
    Function<void()> callback;
    std::source_location where;
    std::atomic<bool> ready{false};
  };

  std::atomic<std::size_t> claimed_{0};
  std::atomic<std::size_t> taken_{0};
  std::array<Entry, 256> entries_;
};

}  // namespace ioloop::detail
