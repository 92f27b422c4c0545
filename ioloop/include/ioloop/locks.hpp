// Ways for tasks on one loop to wait for each other. They belong to the loop's thread, and are not
// for use between threads. Waiters wake in order of arrival, and never inside the call that wakes
// them. Destroying one cancels its waiters. For a time limit, use `with_timeout`.

#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <source_location>
#include <utility>

#include <ioloop/detail/wait_list.hpp>

namespace ioloop {

/// A flag to wait for.
class Event {
 public:
  explicit Event(IOLoop& loop) : loop_(&loop) {}

  /// Wakes every waiter, even if `clear` follows at once.
  void set() { waiters_.open(); }
  void clear() noexcept { waiters_.shut(); }
  [[nodiscard]] bool is_set() const noexcept { return waiters_.is_open(); }

  /// Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto wait(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::Waiter>(loop_, where, std::forward<Token>(token), &waiters_);
  }

 private:
  IOLoop* loop_;
  detail::WaitList waiters_{detail::WaitList::Spare::dropped};
};

/// A place to wait for a notice. It needs no lock, and a notice with no waiter is dropped.
class Condition {
 public:
  explicit Condition(IOLoop& loop) : loop_(&loop) {}

  void notify(std::size_t count = 1);
  void notify_all();

  /// Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto wait(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::Waiter>(loop_, where, std::forward<Token>(token), &waiters_);
  }

 private:
  IOLoop* loop_;
  detail::WaitList waiters_{detail::WaitList::Spare::dropped};
};

/// Holds one permit of a semaphore or lock, and releases it on destruction. It may outlive them.
class [[nodiscard]] Permit {
 public:
  Permit() = default;
  explicit Permit(std::shared_ptr<detail::WaitList> source) noexcept : source_(std::move(source)) {}
  Permit(Permit&&) noexcept = default;
  Permit& operator=(Permit&& other) noexcept;
  ~Permit() { release(); }

  /// Releases it early.
  void release();
  explicit operator bool() const noexcept { return source_ != nullptr; }

 private:
  std::shared_ptr<detail::WaitList> source_;
};

namespace detail {

class PermitWaiter : public Waiter {
 public:
  using Signature = void(std::error_code, Permit);

 protected:
  void start(const std::shared_ptr<WaitList>* list) {
    source_ = *list;
    Waiter::start(source_.get());
  }
  std::tuple<std::error_code, Permit> results() {
    return {error(), error() ? Permit() : Permit(std::move(source_))};
  }

 private:
  std::shared_ptr<WaitList> source_;
};

}  // namespace detail

/// A count of permits.
class Semaphore {
 public:
  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

  /// Throws std::invalid_argument if `value` is above `bound`.
  Semaphore(IOLoop& loop, std::size_t value, std::size_t bound = unbounded);
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { waiters_->abort(); }

  /// Takes a permit, for `release` to give back. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto acquire(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::Waiter>(loop_, where, std::forward<Token>(token),
                                            waiters_.get());
  }

  /// Takes a permit that gives itself back. Signature: `void(std::error_code, Permit)`.
  template <class Token = UseAwaitable>
  auto scoped(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::PermitWaiter>(loop_, where, std::forward<Token>(token),
                                                  &waiters_);
  }

  /// Never overtakes a waiter.
  [[nodiscard]] bool try_acquire() noexcept { return waiters_->try_acquire(); }

  /// Throws std::logic_error if the value would pass the bound.
  void release();

  [[nodiscard]] std::size_t value() const noexcept { return waiters_->permits(); }

 private:
  IOLoop* loop_;
  std::size_t bound_;
  std::shared_ptr<detail::WaitList> waiters_;
};

/// A semaphore with one permit. It is not re-entrant, and releasing it twice throws.
class Lock : public Semaphore {
 public:
  explicit Lock(IOLoop& loop) : Semaphore(loop, 1, 1) {}

  [[nodiscard]] bool locked() const noexcept { return value() == 0; }
};

}  // namespace ioloop
