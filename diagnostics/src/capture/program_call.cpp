#include "capture/program_call.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace ioloop::diagnostics {

long call_as_program(const sigset_t& mask, long number, const CallArguments& arguments) {
  // Signals that came during the capture would have interrupted the call. An empty ppoll delivers
  // them, and fails only if a handler ran.
  timespec no_wait{};
  constexpr long kernel_mask_size = 8;
  if (::syscall(SYS_ppoll, nullptr, 0L, &no_wait, &mask, kernel_mask_size) < 0 && errno == EINTR) {
    return -EINTR;
  }
  sigset_t ours;
  ::pthread_sigmask(SIG_SETMASK, &mask, &ours);
  const auto [a, b, c, d, e, f] = arguments;
  const long result = ::syscall(number, a, b, c, d, e, f);
  const int error = errno;
  ::pthread_sigmask(SIG_SETMASK, &ours, nullptr);
  return result == -1 ? -error : result;
}

}  // namespace ioloop::diagnostics
