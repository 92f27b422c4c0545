#pragma once

#include <semaphore.h>

#include <ctime>

#include <ioloop/diagnostics/clock.hpp>

namespace ioloop::diagnostics {

/// Wakes one sleeping thread. Unlike a condition variable, it can be rung from a signal handler.
class Doorbell {
 public:
  Doorbell() noexcept { ::sem_init(&rings_, 0, 0); }
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell() { ::sem_destroy(&rings_); }

  void ring() noexcept { ::sem_post(&rings_); }

  /// Returns at a ring, at the deadline, or now and then for no reason.
  void wait_until(TimePoint deadline) {
    const timespec limit = to_timespec(deadline.time_since_epoch());
    ::sem_clockwait(&rings_, CLOCK_MONOTONIC, &limit);
  }

 private:
  sem_t rings_{};
};

}  // namespace ioloop::diagnostics
