#pragma once

#include <atomic>
#include <mutex>
#include <source_location>
#include <utility>

#include <ioloop/detail/callback_queue.hpp>
#include <ioloop/detail/spin_lock.hpp>
#include <ioloop/detail/waker.hpp>
#include <ioloop/diagnostics/process_mark.hpp>

namespace ioloop::detail {

class Callbacks;

/// Identifies the loop that is running on this thread. A forked child finds it null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Callbacks* running_here;

/// A loop's waiting callbacks, in one order across all threads. The loop's own thread adds to its
/// queue with no lock; the others add to an inbox, which that queue takes in by ranges.
class Callbacks {
 public:
  Callbacks() = default;
  Callbacks(const Callbacks&) = delete;
  Callbacks& operator=(const Callbacks&) = delete;
  ~Callbacks() { discard(); }

  /// For any thread.
  template <diagnostics::Work Kind = diagnostics::Work::callback, class F>
  void add(F&& callable, std::source_location where) {
    if (running_here == this) [[likely]] {
      collect();
      queue_.push<Kind>(std::forward<F>(callable), where);
      return;
    }
    require_own_process();
    std::unique_lock lock(inbox_lock_);
    inbox_.push<Kind>(std::forward<F>(callable), where);
    if (!inbox_has_news_.load(std::memory_order_relaxed)) {
      announce(lock);
    }
  }

  /// Throws std::logic_error in a forked child. For any thread.
  void require_own_process() const {
    if (process_.inherited()) [[unlikely]] {
      throw_inherited();
    }
  }

  [[nodiscard]] bool inherited() const noexcept { return process_.inherited(); }

  /// For a forked child that is destroying the loop. Asio's services post work as they shut down.
  void abandon() noexcept { abandoned_ = true; }
  [[nodiscard]] bool abandoned() const noexcept { return abandoned_; }

  [[nodiscard]] Waker& waker() noexcept { return waker_; }
  [[nodiscard]] CallbackQueue& queue() noexcept { return queue_; }
  [[nodiscard]] bool has_work() const noexcept { return !queue_.empty() || inbox_has_news_; }

  /// Moves what other threads have added to the end of the queue.
  void collect() {
    if (inbox_has_news_.load(std::memory_order_relaxed)) [[unlikely]] {
      take_inbox();
    }
  }

  /// Destroys every callback, and any that their destructors add. False if there was none.
  bool discard() noexcept;

 private:
  [[noreturn]] static void throw_inherited();
  void announce(std::unique_lock<SpinLock>& lock) noexcept;
  void take_inbox();

  CallbackQueue queue_;
  CallbackQueue inbox_;
  alignas(cache_line) SpinLock inbox_lock_;
  alignas(cache_line) std::atomic<bool> inbox_has_news_{false};
  bool abandoned_ = false;
  diagnostics::ProcessMark process_;
  alignas(cache_line) Waker waker_;
};

}  // namespace ioloop::detail
