#pragma once

#include <csignal>
#include <cstdint>
#include <memory>
#include <utility>

#include <ioloop/function.hpp>

namespace ioloop {

namespace detail {
class Signals;
}

/// What is done about a signal. `add_signal_handler` takes one, and returns the one it replaced.
class SignalHandler {
 public:
  enum class Kind : std::uint8_t {
    default_action,
    ignore,
    /// A function that a loop calls.
    callback,
    /// A real handler that was installed some other way. It can be put back, but not called.
    other,
  };

  [[nodiscard]] static SignalHandler default_action() noexcept { return SignalHandler(SIG_DFL); }

  /// Programs that this one starts inherit it, unless they are started as a `Subprocess`.
  [[nodiscard]] static SignalHandler ignore() noexcept { return SignalHandler(SIG_IGN); }

  template <class F>
    requires(!std::same_as<F, SignalHandler> && detail::Callable<F, int>)
  SignalHandler(F callback)  // NOLINT(*-explicit-*)
      : callback_(std::make_shared<Function<void(int)>>(std::move(callback))) {
    detail::require_target(*callback_);
  }

  [[nodiscard]] Kind kind() const noexcept;

  /// Calls it if it is a callback, so that a new handler can chain to the old.
  void operator()(int signo) const {
    if (const auto kept_if_replaced = callback_) {
      (*kept_if_replaced)(signo);
    }
  }

 private:
  friend detail::Signals;

  explicit SignalHandler(sighandler_t disposition) noexcept { action_.sa_handler = disposition; }
  explicit SignalHandler(const struct sigaction& action) noexcept : action_(action) {}

  std::shared_ptr<Function<void(int)>> callback_;
  struct sigaction action_{};
};

}  // namespace ioloop
