#pragma once

#include <sys/types.h>
#include <unistd.h>

#include "process/pipe.hpp"

namespace ioloop::detail {

/// Has the kernel kill a child when its parent dies, however that happens. Make it before the fork.
///
/// The parent-death signal alone is cancelled when a worker changes its user, so a pipe whose other
/// end only the parent holds also sends SIGKILL as it closes. That one alone would not survive
/// exec.
class Lifeline {
 public:
  void hold_in_parent() noexcept { pipe_.reader.reset(); }
  void tie_in_child() noexcept;

 private:
  pid_t parent_ = ::getpid();
  Pipe pipe_;
};

}  // namespace ioloop::detail
