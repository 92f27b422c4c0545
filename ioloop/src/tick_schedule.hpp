#pragma once

#include <ioloop/time.hpp>

namespace ioloop::detail {

/// The times of a periodic callback.
class TickSchedule {
 public:
  /// Throws std::invalid_argument for a period that is not positive, or a jitter outside 0 to 1.
  TickSchedule(Duration period, double jitter);

  void start(TimePoint now) noexcept { tick_ = now; }

  /// The first tick that is after both `now` and the last tick. `random` is in [0, 1).
  TimePoint next(TimePoint now, double random);

 private:
  Duration period_;
  double jitter_;
  TimePoint tick_;
};

}  // namespace ioloop::detail
