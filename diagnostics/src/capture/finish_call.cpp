#include "capture/finish_call.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

#include "capture/program_call.hpp"
#include "capture/short_transfer.hpp"

namespace ioloop::diagnostics {
namespace {

enum class Remedy : std::uint8_t {
  none,
  // The kernel has kept the call's deadline, until this handler returns. For any other call its
  // record is stale, and restart_syscall would replay an old one.
  restart,
  // The call has had no effect. If its timeout is relative and the kernel does not count it down in
  // place, the wait grows by the time already spent.
  repeat,
};

Remedy remedy_for(long number, const CallArguments& arguments) {
  switch (number) {
    case SYS_nanosleep:
    case SYS_poll:
      return Remedy::restart;
    case SYS_clock_nanosleep:
      return (arguments[1] & TIMER_ABSTIME) != 0 ? Remedy::repeat : Remedy::restart;
    case SYS_futex: {
      const int operation = static_cast<int>(arguments[1]) & FUTEX_CMD_MASK;
      const bool timed_wait =
          (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && arguments[3] != 0;
      return timed_wait ? Remedy::restart : Remedy::none;
    }
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgsnd:
    case SYS_msgrcv:
      return Remedy::repeat;
    default:
      return Remedy::none;
  }
}

long resume(long number, const CallArguments& arguments, const sigset_t& mask) {
  switch (remedy_for(number, arguments)) {
    case Remedy::restart:
      return call_as_program(mask, SYS_restart_syscall, {});
    case Remedy::repeat: {
      const long result = call_as_program(mask, number, arguments);
      // A second connect that times out words it differently from a first.
      return number == SYS_connect && result == -EALREADY ? -EINPROGRESS : result;
    }
    case Remedy::none:
      break;
  }
  return -EINTR;
}

}  // namespace

bool was_waiting(const InterruptedCall& call) noexcept {
  if (!call.result || call.result == -EINTR) {
    return true;
  }
  const auto transfer = ShortTransfer::of(call);
  return transfer && transfer->waits();
}

void finish_call(const InterruptedCall& call, const sigset_t& mask, ucontext_t& context) {
  greg_t& result = context.uc_mcontext.gregs[REG_RAX];
  if (call.number && call.result == -EINTR) {
    result = resume(*call.number, call.arguments, mask);
  } else if (const auto transfer = ShortTransfer::of(call)) {
    result = transfer->finish(mask);
  }
}

}  // namespace ioloop::diagnostics
