#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ioloop/diagnostics/file_descriptor.hpp>

#include "capture/memory.hpp"

namespace ioloop::diagnostics {

/// A part of a file that is mapped into this process.
struct Mapping {
  AddressRange range;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  /// "[vdso]" for the kernel's own library.
  std::string path;
  /// The file has been removed or replaced since it was mapped.
  bool deleted = false;
  bool executable = false;

  /// Opens the very file that is mapped. Empty if that cannot be done.
  [[nodiscard]] FileDescriptor open() const;
};

/// Lists the mappings from /proc, in order of address. The dynamic linker's own list is behind a
/// lock, which the stalled thread may hold.
[[nodiscard]] std::vector<Mapping> file_mappings();

}  // namespace ioloop::diagnostics
