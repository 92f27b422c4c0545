#pragma once

#include <sys/types.h>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::detail {

/// Has the kernel kill a child when its parent dies, however that happens. Make it before the fork.
///
/// The parent-death signal alone is cancelled when a worker changes its user, so a pipe whose other
/// end only the parent holds also sends SIGKILL as it closes. That one alone would not survive
/// exec.
class Lifeline {
 public:
  Lifeline();

  void hold_in_parent() noexcept { childs_end_.reset(); }
  void tie_in_child() noexcept;

 private:
  pid_t parent_;
  FileDescriptor parents_end_;
  FileDescriptor childs_end_;
};

}  // namespace ioloop::detail
