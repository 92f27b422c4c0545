#pragma once

#include <exception>
#include <string>
#include <system_error>

#include <asio/error.hpp>

#include <ioloop/manual_clock.hpp>
#include <ioloop/sleep.hpp>

#include "support/loop_test.hpp"

namespace test {

using Task = asio::awaitable<void>;

inline const std::error_code ok;
inline const std::error_code aborted = asio::error::operation_aborted;
inline const std::error_code timed_out = asio::error::timed_out;

/// Matches a function that throws std::system_error with `code`.
inline auto fails_with(std::error_code code) {
  return testing::Throws<std::system_error>(testing::Property(&std::system_error::code, code));
}

/// A loop on a manual clock, which skips whatever `run_sync` would sleep through.
class TaskTest : public LoopTest {
 protected:
  TaskTest() { clock.skip_sleeps(); }

  [[nodiscard]] ioloop::Duration elapsed() const { return loop.time() - start_; }

  /// Runs all that can run without time passing.
  void settle() { clock.run_for(ioloop::Duration::zero()); }

  /// A completion handler that adds `name` to the trace, with the error if there is one.
  auto done(const std::string& name) {
    return [this, name](std::error_code error, const auto&... /*results*/) {
      trace.push_back(name + (error == aborted ? " cancelled" : "") +
                      (error && error != aborted ? ": " + error.message() : ""));
    };
  }

  template <class T>
  auto running(T task, ioloop::Delay timeout = ioloop::Duration::max()) {
    return [this, timeout, own = std::make_shared<T>(std::move(task))] {
      loop.run_sync(std::move(*own), timeout);
    };
  }

  ioloop::ManualClock clock{loop};

 private:
  ioloop::TimePoint start_ = loop.time();
};

}  // namespace test
