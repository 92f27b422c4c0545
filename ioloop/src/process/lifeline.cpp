#include "process/lifeline.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace ioloop::detail {

Lifeline::Lifeline() : parent_(::getpid()) {
  std::array<int, 2> fds{};
  if (::pipe2(fds.data(), O_CLOEXEC) != 0) {
    throw_errno("pipe2");
  }
  childs_end_.reset(fds[0]);
  parents_end_.reset(fds[1]);
}

void Lifeline::tie_in_child() noexcept {
  parents_end_.reset();
  const int fd = childs_end_.release();
  ::fcntl(fd, F_SETOWN, ::getpid());
  ::fcntl(fd, F_SETSIG, SIGKILL);
  ::fcntl(fd, F_SETFL, O_ASYNC);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent_) {  // It died before any of that.
    ::raise(SIGKILL);
  }
}

}  // namespace ioloop::detail
