#pragma once

#include <exception>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <asio/awaitable.hpp>
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/co_spawn.hpp>

#include <ioloop/detail/callable.hpp>
#include <ioloop/detail/operation.hpp>

namespace ioloop::detail {

/// An `asio::awaitable`, or a function that returns one. A function is kept until its coroutine
/// ends, so a lambda's captures stay valid.
template <class T>
concept Task = Awaitable<T> || Awaitable<std::invoke_result_t<T&>>;

template <class T>
struct TaskValue {
  using type = typename std::invoke_result_t<T&>::value_type;
};

template <Awaitable T>
struct TaskValue<T> {
  using type = typename T::value_type;
};

template <class T>
using ValueOf = typename TaskValue<T>::type;

/// Passes an exception that nobody is waiting for to the loop's handler, unless it is only a
/// cancellation. With `we_cancelled`, that includes what `merely_unwound` accepts.
void report_failure(IOLoop& loop, const std::exception_ptr& error,
                    const diagnostics::Origin& origin, bool we_cancelled = false);

/// Runs `task`, and reports its failure at once. `co_spawn` may take another turn to, and the loop
/// may have stopped by then.
template <class T>
asio::awaitable<void> unattended(IOLoop& loop, T task, std::source_location where) {
  try {
    if constexpr (Awaitable<T>) {
      static_cast<void>(co_await std::move(task));
    } else {
      static_cast<void>(co_await task());
    }
  } catch (...) {
    report_failure(loop, std::current_exception(), {diagnostics::Work::task, where});
  }
}

template <class T>
void spawn_unattended(IOLoop& loop, T task, std::source_location where) {
  const Executor executor = executor_of(&loop, where);
  // Bound, so that the empty completion does not go through a type-erased executor.
  asio::co_spawn(executor, unattended(loop, std::move(task), where),
                 asio::bind_executor(executor, [](const std::exception_ptr& /*none*/) {}));
}

/// Starts `task`, and lets `signal`, which `done` must keep alive, cancel it.
template <class T, class Done>
void spawn_cancellable(Executor executor, T task, asio::cancellation_signal& signal, Done done) {
  asio::co_spawn(executor, std::move(task),
                 asio::bind_cancellation_slot(signal.slot(), std::move(done)));
}

}  // namespace ioloop::detail
