#pragma once

#include <chrono>
#include <stdexcept>
#include <type_traits>

#include <ioloop/diagnostics/clock.hpp>

namespace ioloop {

/// A parameter that takes any `std::chrono` duration. It rounds up to nanoseconds, and saturates
/// where a plain conversion would overflow, so `hours::max()` means "never".
class Delay {
 public:
  /// Throws std::invalid_argument for a floating-point NaN.
  template <class Rep, class Period>
  constexpr Delay(std::chrono::duration<Rep, Period> delay) {  // NOLINT(*-explicit-*)
    constexpr double limit = 9.2e18;                           // Just inside the range of Duration.
    const double rough = std::chrono::duration<double, std::nano>(delay).count();
    if (rough >= limit) {
      value_ = Duration::max();
    } else if (rough <= -limit) {
      value_ = Duration::min();
    } else if (!(rough < limit)) {
      throw std::invalid_argument("a duration is not a number");
    } else if constexpr (std::is_convertible_v<decltype(delay), Duration>) {
      value_ = delay;
    } else {
      value_ = std::chrono::ceil<Duration>(std::chrono::duration<long double, std::nano>(delay));
    }
  }

  [[nodiscard]] constexpr Duration value() const noexcept { return value_; }

  /// `start` plus this delay, saturated. `start` is not before the clock's epoch.
  [[nodiscard]] constexpr TimePoint after(TimePoint start) const noexcept {
    return value_ > TimePoint::max() - start ? TimePoint::max() : start + value_;
  }

 private:
  Duration value_{};
};

}  // namespace ioloop
