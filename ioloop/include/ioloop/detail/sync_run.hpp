#pragma once

#include <exception>
#include <memory>
#include <source_location>
#include <tuple>
#include <utility>

#include <ioloop/detail/task.hpp>
#include <ioloop/function.hpp>
#include <ioloop/time.hpp>

namespace ioloop::detail {

/// One call of `run_sync`. Its task shares it, and may outlive the call.
class SyncRun {
 public:
  explicit SyncRun(IOLoop& loop) : loop_(loop) {}

  /// Runs the loop, with `spawn` as a callback, until `finish`. Throws unless the task succeeded.
  void run(Function<void()> spawn, Delay timeout, std::source_location where);
  void finish(std::exception_ptr error);

  /// The call has ended without waiting for the task.
  [[nodiscard]] bool left() const noexcept { return left_; }

  asio::cancellation_signal cancel;

 private:
  void report_unless_unwound(const std::exception_ptr& error) const;

  IOLoop& loop_;
  std::source_location where_;
  std::exception_ptr error_;
  bool finished_ = false;
  bool left_ = false;
};

template <class T>
ValueOf<T> run_sync(IOLoop& loop, T task, Delay timeout, std::source_location where) {
  struct State : SyncRun {
    using SyncRun::SyncRun;
    typename Outcome<ValueOf<T>>::Tuple outcome;
  };
  const auto state = std::make_shared<State>(loop);
  const auto done = [state](auto... outcome) {
    state->outcome = {std::move(outcome)...};
    state->finish(std::get<0>(state->outcome));
  };
  auto spawn = [state, done, executor = executor_of(&loop, where),
                own = std::move(task)]() mutable {
    if (!state->left()) {
      spawn_cancellable(executor, std::move(own), state->cancel, done);
    }
  };
  state->run(std::move(spawn), timeout, where);
  if constexpr (!std::is_void_v<ValueOf<T>>) {
    return std::move(std::get<1>(state->outcome));
  }
}

}  // namespace ioloop::detail
