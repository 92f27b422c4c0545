#pragma once

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace ioloop::detail {

/// Waits for another thread to get through a few instructions. If that takes long, the thread has
/// lost its CPU, and if its priority is lower only a sleep gives it one.
template <class Done>
void back_off_until(const Done& done) noexcept {
  for (int attempt = 0; !done(); ++attempt) {
    if (attempt < 4) {
      __builtin_ia32_pause();
    } else if (attempt < 32) {
      ::sched_yield();
    } else {
      // The C library's nanosleep is a cancellation point.
      const timespec moment{.tv_sec = 0, .tv_nsec = 1000};
      ::syscall(SYS_nanosleep, &moment, nullptr);
    }
  }
}

}  // namespace ioloop::detail
