#include "process/lifeline.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

namespace ioloop::detail {

void Lifeline::tie_in_child() noexcept {
  pipe_.writer.reset();
  const int fd = pipe_.reader.release();
  ::fcntl(fd, F_SETOWN, ::getpid());
  ::fcntl(fd, F_SETSIG, SIGKILL);
  ::fcntl(fd, F_SETFL, O_ASYNC);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent_) {  // It died before any of that.
    ::raise(SIGKILL);
  }
}

}  // namespace ioloop::detail
