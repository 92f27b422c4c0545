#include "process/child.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <ioloop/io_loop.hpp>

namespace ioloop::detail {

std::shared_ptr<Child> Child::adopt(IOLoop& loop, pid_t pid, std::source_location where) {
  auto child = std::make_shared<Child>(pid);
  if (!child->ended.is_open()) {
    watch(loop, child, where);
  }
  return child;
}

void Child::watch(IOLoop& loop, const std::shared_ptr<Child>& child, std::source_location where) {
  const auto on_end = [&loop, child, where](int fd, Events /*ready*/) {
    child->reap(WNOHANG);
    if (child->ended.is_open()) {
      loop.remove_handler(fd);
      child->pidfd_.reset();
      return;
    }
    // The pidfd stays readable for as long as a debugger holds the dead child.
    const auto again = [&loop, child, where] { watch(loop, child, where); };
    loop.call_later(std::chrono::milliseconds(50), again, where);
    loop.remove_handler(fd);
  };
  loop.add_handler(child->pidfd_.get(), on_end, Events::read, where);
}

Child::Child(pid_t pid) : pid_(pid), pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {
  const int error = errno;
  if (pidfd_) {
    return;
  }
  // SIGCHLD is ignored, and it has already gone, or went during the call.
  if (error == ESRCH || error == EINVAL) {
    ended.open({ECHILD, std::system_category()});
    return;
  }
  ::kill(pid, SIGKILL);
  while (::waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
  throw std::system_error(error, std::system_category(), "pidfd_open");
}

Child::~Child() {
  ended.abort();
  // One that we may not kill, as after setuid, could keep us waiting for ever.
  if (pidfd_ && !parent_.inherited() && send_signal(SIGKILL)) {
    reap(0);
  }
}

bool Child::send_signal(int signo) const noexcept {
  return !pidfd_ || parent_.inherited() ||
         ::syscall(SYS_pidfd_send_signal, pidfd_.get(), signo, nullptr, 0) == 0 || errno == ESRCH;
}

void Child::reap(int options) {
  siginfo_t info{};
  while (::waitid(P_PIDFD, static_cast<id_t>(pidfd_.get()), &info, WEXITED | options) != 0) {
    if (errno != EINTR) {
      ended.open({errno, std::system_category()});
      return;
    }
  }
  if (info.si_pid != 0) {  // Zero while a debugger still holds it.
    status_ = info.si_code == CLD_EXITED ? info.si_status : -info.si_status;
    ended.open();
  }
}

}  // namespace ioloop::detail
