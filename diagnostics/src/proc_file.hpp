#pragma once

#include <unistd.h>

#include <array>
#include <string>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::diagnostics {

/// The whole of a file in /proc as it is now, whether or not it has been read before. Empty if it
/// cannot be read.
inline std::string read_proc_file(const FileDescriptor& file) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0;
       (size = ::pread(file.get(), block.data(), block.size(), std::ssize(text))) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
}

}  // namespace ioloop::diagnostics
