#pragma once

#include <exception>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include <ioloop/detail/task_group.hpp>

namespace ioloop {
namespace detail {

class MultiBase : public TaskGroup {
 protected:
  /// The first failure by position. The others are reported.
  std::exception_ptr conclude();

  std::vector<std::exception_ptr> failures;
};

template <class T>
class Multi : public MultiBase {
 public:
  using Values = std::conditional_t<std::is_void_v<ValueOf<T>>, void, std::vector<ValueOf<T>>>;
  using Signature = typename Outcome<Values>::Signature;

 protected:
  void start(std::vector<T> tasks) {
    failures.resize(tasks.size());
    if constexpr (!std::is_void_v<Values>) {
      std::get<1>(outcome_).resize(tasks.size());
    }
    spawn_all(tasks, [this](std::size_t index, std::exception_ptr failure,
                            [[maybe_unused]] auto... value) {
      failures[index] = std::move(failure);
      if constexpr (!std::is_void_v<Values>) {
        ((std::get<1>(outcome_)[index] = std::move(value)), ...);
      }
    });
  }

  auto results() {
    std::get<0>(outcome_) = conclude();
    return std::move(outcome_);
  }

 private:
  typename Outcome<Values>::Tuple outcome_;
};

}  // namespace detail

/// Runs the tasks at once and waits for them all. Gives their results in the order of `tasks`, or
/// the first failure in that order; other failures go to the loop's exception handler.
/// Signature: `void(std::exception_ptr[, std::vector<T>])`.
template <detail::Task T, class Token = UseAwaitable>
auto multi(IOLoop& loop, std::vector<T> tasks, Token&& token = {},
           std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::Multi<T>>(&loop, where, std::forward<Token>(token),
                                            std::move(tasks));
}

/// The same, for a coroutine on the loop that runs it.
template <detail::Task T>
asio::awaitable<typename detail::Multi<T>::Values> multi(
    std::vector<T> tasks, std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::Multi<T>>(nullptr, where, UseAwaitable(), std::move(tasks));
}

}  // namespace ioloop
