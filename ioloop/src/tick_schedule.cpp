#include "tick_schedule.hpp"

#include <cmath>
#include <stdexcept>

namespace ioloop::detail {

TickSchedule::TickSchedule(Duration period, double jitter) : period_(period), jitter_(jitter) {
  if (period <= Duration::zero()) {
    throw std::invalid_argument("a PeriodicCallback's period must be positive");
  }
  if (std::isnan(jitter) || jitter < 0 || jitter > 1) {
    throw std::invalid_argument("a PeriodicCallback's jitter must be from 0 to 1");
  }
}

TimePoint TickSchedule::next(TimePoint now, double random) {
  const Delay period = period_ * static_cast<long double>(1 + jitter_ * (random - 0.5));
  if (now > tick_) {
    tick_ = now - (now - tick_) % period.value();
  }
  tick_ = period.after(tick_);
  return tick_;
}

}  // namespace ioloop::detail
