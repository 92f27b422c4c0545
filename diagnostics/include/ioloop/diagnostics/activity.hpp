#pragma once

#include <atomic>
#include <cstdint>
#include <source_location>
#include <string>

namespace ioloop::diagnostics {

/// The kinds of user code that a loop runs.
enum class Work : std::uint8_t { none, callback, timer, handler };

/// A piece of user code, named by the call that registered it.
struct Origin {
  Work kind = Work::none;
  std::source_location where;
};

/// For example "a callback added at server.cpp:41".
[[nodiscard]] std::string to_string(const Origin& origin);

/// What a loop is running now. The loop's thread writes it, with plain stores; a signal handler or
/// any other thread may read it.
class Activity {
 public:
  void enter(Work kind, std::source_location where) noexcept {
    kind_.store(kind, std::memory_order_relaxed);
    where_.store(where, std::memory_order_relaxed);
    count_.store(count() + 1, std::memory_order_relaxed);
  }

  void leave() noexcept { kind_.store(Work::none, std::memory_order_relaxed); }

  [[nodiscard]] Origin origin() const noexcept {
    const Work kind = kind_.load(std::memory_order_relaxed);
    return kind == Work::none ? Origin{} : Origin{kind, where_.load(std::memory_order_relaxed)};
  }

  /// How many times `enter` has been called.
  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_relaxed);
  }

 private:
  static_assert(std::atomic<std::source_location>::is_always_lock_free);

  std::atomic<std::source_location> where_{std::source_location{}};
  std::atomic<std::uint64_t> count_{0};
  std::atomic<Work> kind_{Work::none};
};

}  // namespace ioloop::diagnostics
