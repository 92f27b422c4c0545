#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <elfutils/libdwfl.h>

#include <ioloop/diagnostics/file_descriptor.hpp>
#include <ioloop/diagnostics/frame.hpp>

#include "symbols/compile_unit.hpp"
#include "symbols/elf_layout.hpp"

namespace ioloop::diagnostics {

/// The symbols and debug data of one program or shared library.
class ModuleSymbols {
 public:
  /// `file` may be empty; the image's headers are then read from memory, at `header_address`.
  ModuleSymbols(std::string path, FileDescriptor file, std::uintptr_t header_address);

  /// Appends the calls at `offset` in the file, innermost first: at least one.
  void append_frames(std::uint64_t offset, std::vector<Frame>& stack);

 private:
  std::vector<Frame> look_up(Dwarf_Addr address);
  [[nodiscard]] Frame in_module(Frame frame, Dwarf_Addr address) const;

  std::string path_;
  ElfLayout layout_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr debug_bias_ = 0;
  RangeIndex unit_ranges_;
  std::map<const void*, CompileUnit> units_;
  std::unordered_map<std::uint64_t, std::vector<Frame>> cache_;
};

}  // namespace ioloop::diagnostics
