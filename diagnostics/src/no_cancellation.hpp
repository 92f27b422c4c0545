#pragma once

#include <pthread.h>

namespace ioloop::diagnostics {

/// Puts off `pthread_cancel` of the calling thread, for code that cannot be unwound.
class NoCancellation {
 public:
  NoCancellation() noexcept { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;

  /// Unwinds at once if the thread was interrupted in a cancellation point and has been cancelled.
  ~NoCancellation() noexcept(false) { ::pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = 0;
};

}  // namespace ioloop::diagnostics
