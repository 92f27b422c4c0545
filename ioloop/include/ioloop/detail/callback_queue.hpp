#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <source_location>
#include <utility>

#include <ioloop/detail/callable.hpp>
#include <ioloop/detail/on_exit.hpp>
#include <ioloop/detail/spin_lock.hpp>
#include <ioloop/diagnostics/activity.hpp>

namespace ioloop::detail {

inline constexpr std::size_t cache_line = 64;

/// As `[[likely]]`, which GCC does not apply to the parts of a condition.
[[gnu::always_inline]] inline bool usually(bool condition) noexcept {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;
}

class Callbacks;

/// Identifies the loop that is running on this thread. A forked child finds it null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Callbacks* running_here;

/// Callables of any size, end to end in recycled chunks, each called where it lies.
///
/// One thread at a time may push while another runs entries, provided that the runner learns each
/// `end()` under the pushers' lock.
class CallbackQueue {
 public:
  using Position = const std::byte*;

  CallbackQueue();
  CallbackQueue(const CallbackQueue&) = delete;
  CallbackQueue& operator=(const CallbackQueue&) = delete;
  /// The queue must be empty.
  ~CallbackQueue();

  template <diagnostics::Work Kind, class Argument>
  void push(Argument&& callable, std::source_location where) {
    using F = std::decay_t<Argument>;
    if constexpr (sizeof(F) > max_in_place || alignof(F) > cache_line) {
      push<Kind>(Boxed<F>(std::in_place, std::forward<Argument>(callable)), where);
    } else {
      append<Callback<F>>(run_callback<Kind, F>, where, std::forward<Argument>(callable));
    }
  }

  /// Whether `push` would need no new chunk.
  template <class F>
  [[nodiscard]] bool has_room_for() const noexcept {
    return fits<Callback<F>>();
  }

  /// Pushes one entry that stands for those of `other`, up to `end`.
  void push_range(CallbackQueue& other, Position end);

  [[nodiscard]] Position end() const noexcept { return tail_; }
  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }

  /// Runs entries up to `end`, or until a callback's forked child returns here. After an exception,
  /// another call goes on with the next entry.
  void run_until(Position end, diagnostics::Activity& activity);

  /// Destroys the entries up to `end` without running them.
  void discard_until(Position end) noexcept;

  [[nodiscard]] bool has_surplus() const noexcept {
    return spare_count_.load(std::memory_order_relaxed) > spares_always_kept;
  }

  /// Frees some of the chunks that a burst has left. `lock` keeps pushers out.
  void release_some(SpinLock& lock) noexcept;

 private:
  struct Chunk;
  struct Link;
  struct Range;

  // An entry is one of these and then its payload. It takes the entry off the queue, and runs it
  // unless `activity_` is null. It may go on with more, up to `end_`.
  using Step = void (*)(CallbackQueue& queue);

  template <class F>
  struct Callback {
    std::source_location where;
    [[no_unique_address]] F callable;
  };

  static constexpr std::size_t max_in_place = 1024;
  static constexpr std::size_t spares_always_kept = 64;

  template <class Payload>
  static std::byte* payload_of(std::byte* entry) noexcept {
    std::byte* payload = entry + sizeof(Step);
    if constexpr (alignof(Payload) > alignof(Step)) {
      payload += -reinterpret_cast<std::uintptr_t>(payload) % alignof(Payload);
    }
    return payload;
  }

  template <class Payload>
  Payload& front() noexcept {
    return *std::launder(reinterpret_cast<Payload*>(payload_of<Payload>(head_)));
  }

  template <class Payload>
  void pop() noexcept {
    head_ = payload_of<Payload>(head_) + sizeof(Payload);
  }

  template <class Payload>
  [[nodiscard]] bool fits() const noexcept {
    return limit_ - tail_ >= std::ptrdiff_t{sizeof(Step) + alignof(Payload) + sizeof(Payload)};
  }

  template <class Payload, class... Fields>
  void append(Step step, Fields&&... fields) {
    static_assert(sizeof(Payload) % alignof(Step) == 0);
    if (!fits<Payload>()) [[unlikely]] {
      start_chunk();
    }
    std::byte* const entry = tail_;
    std::byte* const payload = payload_of<Payload>(entry);
    ::new (payload) Payload{std::forward<Fields>(fields)...};
    ::new (entry) Step(step);
    tail_ = payload + sizeof(Payload);
  }

  // Callbacks of one type often come together, and are then run with no call for each.
  template <diagnostics::Work Kind, class F>
  static void run_callback(CallbackQueue& queue) {
    diagnostics::Activity* const activity = queue.activity_;
    do {
      auto& callback = queue.front<Callback<F>>();
      const OnExit destroy([&callback] { callback.~Callback(); });
      queue.pop<Callback<F>>();
      if (activity == nullptr) [[unlikely]] {
        return;
      }
      activity->enter(Kind, callback.where);
      call_visibly(callback.callable);
    } while (queue.head_ != queue.end_ && usually(queue.next_step() == run_callback<Kind, F>) &&
             running_here != nullptr);
  }

  [[nodiscard]] Step next_step() const noexcept {
    return *std::launder(reinterpret_cast<Step*>(head_));
  }

  void start_chunk();
  [[nodiscard]] Chunk* take_spare() noexcept;
  void recycle(Chunk* chunk) noexcept;
  static void follow_link(CallbackQueue& queue);
  static void run_range(CallbackQueue& queue);

  alignas(cache_line) std::byte* head_ = nullptr;
  Position end_ = nullptr;
  diagnostics::Activity* activity_ = nullptr;
  alignas(cache_line) std::byte* tail_ = nullptr;
  std::byte* limit_ = nullptr;
  Chunk* last_chunk_ = nullptr;
  std::atomic<Chunk*> spares_{nullptr};
  std::atomic<std::size_t> spare_count_{0};
};

}  // namespace ioloop::detail
