#pragma once

#include <array>
#include <source_location>
#include <type_traits>
#include <utility>

#include <ioloop/detail/gcc12_guard.hpp>
#include <ioloop/detail/task_group.hpp>
#include <ioloop/time.hpp>
#include <ioloop/timeout.hpp>

namespace ioloop {
namespace detail {

class DeadlineBase : public TaskGroup {
 protected:
  void set_timer(Delay limit);
  /// Removes the timer, and returns the task's exception as the caller should see it.
  std::exception_ptr conclude(const std::exception_ptr& failure);

 private:
  Timeout timer_;
  bool expired_ = false;
};

template <class T>
class Deadline : public DeadlineBase {
 public:
  using Signature = typename Outcome<ValueOf<T>>::Signature;

 protected:
  void start(Delay limit, T task) {
    set_timer(limit);
    std::array<T, 1> tasks{std::move(task)};
    spawn_all(tasks, [this](std::size_t, auto... outcome) { outcome_ = {std::move(outcome)...}; });
  }

  auto results() {
    std::get<0>(outcome_) = conclude(std::get<0>(outcome_));
    return std::move(outcome_);
  }

 private:
  typename Outcome<ValueOf<T>>::Tuple outcome_;
};

}  // namespace detail

/// Runs `task`, and gives its result or exception. After `limit` it cancels the task, waits for it
/// to unwind, and fails with `asio::error::timed_out`; a result that the task gives all the same is
/// not thrown away. Signature: `void(std::exception_ptr[, T])`.
template <class Argument, class Token = UseAwaitable, detail::Task T = std::decay_t<Argument>>
auto with_timeout(IOLoop& loop, Delay limit, Argument&& task, Token&& token = {},
                  std::source_location where = std::source_location::current()) {
  detail::refuse_endangered_lambda<Argument, Token>();
  return detail::initiate<detail::Deadline<T>>(&loop, where, std::forward<Token>(token), limit,
                                               std::forward<Argument>(task));
}

/// The same, for a coroutine on the loop that runs it.
template <class Argument, detail::Task T = std::decay_t<Argument>>
asio::awaitable<detail::ValueOf<T>> with_timeout(
    Delay limit, Argument&& task, std::source_location where = std::source_location::current()) {
  detail::refuse_endangered_lambda<Argument, UseAwaitable>();
  return detail::initiate<detail::Deadline<T>>(nullptr, where, UseAwaitable(), limit,
                                               std::forward<Argument>(task));
}

}  // namespace ioloop
