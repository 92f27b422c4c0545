#pragma once

#include <source_location>
#include <system_error>
#include <tuple>
#include <utility>

#include <ioloop/detail/operation.hpp>
#include <ioloop/time.hpp>
#include <ioloop/timeout.hpp>

namespace ioloop {
namespace detail {

class SleepWait : public Wait {
 public:
  using Signature = void(std::error_code);

 protected:
  void start(Delay delay);
  [[nodiscard]] std::tuple<std::error_code> results() const { return {error()}; }

 private:
  void withdraw() override;

  Timeout timer_;
};

}  // namespace detail

/// Completes after `delay`, counted from when the operation starts. Zero yields for one turn.
/// Signature: `void(std::error_code)`.
template <class Token = UseAwaitable>
auto sleep(IOLoop& loop, Delay delay, Token&& token = {},
           std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::SleepWait>(&loop, where, std::forward<Token>(token), delay);
}

/// The same, for a coroutine on the loop that runs it.
inline asio::awaitable<void> sleep(Delay delay,
                                   std::source_location where = std::source_location::current()) {
  return detail::initiate<detail::SleepWait>(nullptr, where, UseAwaitable(), delay);
}

}  // namespace ioloop
