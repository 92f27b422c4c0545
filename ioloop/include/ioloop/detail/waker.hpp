#pragma once

#include <atomic>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::detail {

/// Ends the loop's sleep from another thread, with a system call only if it is asleep.
///
/// The loop calls `will_sleep` and then looks for work. Another thread publishes work and then
/// calls `wake`. With sequentially consistent atomics, one of them sees the other.
class Waker {
 public:
  /// Keeps the waker alive. Take one before publishing work, since the loop may finish that work
  /// and be destroyed before `wake` is reached. Async-signal-safe.
  class Visit {
   public:
    explicit Visit(Waker& waker) noexcept : waker_(waker) { ++waker_.visitors_; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --waker_.visitors_; }

    void wake() const noexcept;

   private:
    Waker& waker_;
  };

  Waker();
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  /// Becomes readable at each wake. Polled edge-triggered, it never has to be read.
  [[nodiscard]] int fd() const noexcept { return event_.get(); }

  void will_sleep() noexcept { asleep_ = true; }
  void awake() noexcept { asleep_.store(false, std::memory_order_relaxed); }

  /// For a forked child, which must not wait for the parent's threads.
  void close_inherited() noexcept { event_.reset(); }

 private:
  FileDescriptor event_;
  std::atomic<bool> asleep_{false};
  std::atomic<int> visitors_{0};
};

}  // namespace ioloop::detail
