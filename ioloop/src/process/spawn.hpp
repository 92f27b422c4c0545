#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include <ioloop/subprocess.hpp>

namespace ioloop::detail {

struct Spawned {
  pid_t pid = 0;
  /// Our end of each standard stream that is a pipe.
  std::array<FileDescriptor, 3> pipes;
};

/// Starts a program as `Subprocess` promises, and fails as its constructor does.
[[nodiscard]] Spawned spawn(const std::vector<std::string>& arguments,
                            const SubprocessOptions& options);

}  // namespace ioloop::detail
