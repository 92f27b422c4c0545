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
};

/// The files that this process has mapped, from /proc. The dynamic linker's own list is behind a
/// lock, which the stalled thread may hold.
///
/// It opens the list and the program's file at once, and so needs no descriptor for them later.
class MappedFiles {
 public:
  MappedFiles();

  /// In order of address.
  [[nodiscard]] std::vector<Mapping> list() const;

  /// Opens the very file that is mapped. Empty, with errno set, if that cannot be done.
  [[nodiscard]] FileDescriptor open(const Mapping& mapping);

 private:
  FileDescriptor maps_;
  FileDescriptor program_;
  std::string program_path_;
};

}  // namespace ioloop::diagnostics
