#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <new>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <ioloop/detail/wait_list.hpp>

namespace ioloop {
namespace detail {

/// All of a queue but its items.
class QueueGates {
 public:
  explicit QueueGates(std::size_t max_size);

  void on_put();
  void on_take(bool now_empty);
  void close(bool empty);
  void task_done();

  WaitList getters{WaitList::Spare::kept};  // A permit is an item.
  WaitList putters;                         // A permit is room for one.
  WaitList joiners{WaitList::Spare::dropped};

 private:
  std::size_t unfinished_ = 0;
};

}  // namespace detail

/// A first-in, first-out queue between tasks on one loop; it belongs to that loop's thread.
///
/// `get` and `put` take effect just as they complete, so one that is cancelled or times out has
/// changed nothing. Destroying the queue cancels its waiters.
template <class T>
  requires std::default_initializable<T> && std::movable<T>
class Queue {
 public:
  /// A `max_size` of zero means no limit.
  explicit Queue(IOLoop& loop, std::size_t max_size = 0) : loop_(&loop), gates_(max_size) {}

  /// Waits for room. Fails with `Error::queue_closed`. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto put(T item, Token&& token = {},
           std::source_location where = std::source_location::current()) {
    return detail::initiate<Put>(loop_, where, std::forward<Token>(token), this, std::move(item));
  }

  /// Waits for an item. Fails with `Error::queue_closed` once the queue is closed and empty.
  /// Signature: `void(std::error_code, T)`.
  template <class Token = UseAwaitable>
  auto get(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<Get>(loop_, where, std::forward<Token>(token), this);
  }

  /// False, with `item` untouched, if the queue is full or closed.
  template <std::convertible_to<T> U = T>
  [[nodiscard]] bool try_put(U&& item) {
    if (closed() || gates_.putters.permits() == 0) {
      return false;
    }
    insert(std::forward<U>(item));
    return gates_.putters.try_acquire();
  }

  /// Empty if there is no item, or each is promised to a waiter.
  [[nodiscard]] std::optional<T> try_get() {
    const std::size_t promised = items_.size() - size();
    return gates_.getters.try_acquire() ? std::optional<T>(take(promised)) : std::nullopt;
  }

  /// Refuses further items, and fails the puts that are waiting. What is queued can still be got.
  void close() { gates_.close(items_.empty()); }
  [[nodiscard]] bool closed() const noexcept { return gates_.putters.is_open(); }

  /// The items that are not promised to a waiter.
  [[nodiscard]] std::size_t size() const noexcept { return gates_.getters.permits(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// Says that the work for one item is done. Throws std::logic_error if called once too often.
  void task_done() { gates_.task_done(); }

  /// Waits for a `task_done` for each item put. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto join(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::Waiter>(loop_, where, std::forward<Token>(token),
                                            &gates_.joiners);
  }

 private:
  class Put : public detail::Waiter {
   protected:
    void start(Queue* queue, T item) {
      queue_ = queue;
      item_ = std::move(item);
      Waiter::start(&queue->gates_.putters);
    }
    std::tuple<std::error_code> results() {
      try {
        if (!error()) {
          queue_->insert(std::move(item_));
        }
      } catch (const std::bad_alloc&) {
        queue_->gates_.putters.release();
        set_error(asio::error::no_memory);
      }
      return {error()};
    }

   private:
    Queue* queue_ = nullptr;
    T item_{};
  };

  class Get : public detail::Waiter {
   public:
    using Signature = void(std::error_code, T);

   protected:
    void start(Queue* queue) {
      queue_ = queue;
      Waiter::start(&queue->gates_.getters);
    }
    std::tuple<std::error_code, T> results() { return {error(), error() ? T{} : queue_->take(0)}; }

   private:
    Queue* queue_ = nullptr;
  };

  void insert(T item) {
    items_.push_back(std::move(item));
    gates_.on_put();
  }

  T take(std::size_t index) {
    T item = std::move(items_[index]);
    if (index == 0) {
      items_.pop_front();
    } else {
      items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(index));
    }
    gates_.on_take(items_.empty());
    return item;
  }

  IOLoop* loop_;
  std::deque<T> items_;
  detail::QueueGates gates_;
};

}  // namespace ioloop
