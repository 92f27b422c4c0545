#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::detail {

/// A new pipe, close-on-exec. Throws std::system_error when out of descriptors.
struct Pipe {
  Pipe() {
    std::array<int, 2> fds{};
    if (::pipe2(fds.data(), O_CLOEXEC) != 0) {
      throw_errno("pipe2");
    }
    reader.reset(fds[0]);
    writer.reset(fds[1]);
  }

  FileDescriptor reader;
  FileDescriptor writer;
};

}  // namespace ioloop::detail
