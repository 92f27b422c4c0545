#include "symbols/module_symbols.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include <dwarf.h>

#include "capture/memory.hpp"
#include "symbols/demangle.hpp"
#include "symbols/spare_memory.hpp"

namespace ioloop::diagnostics {
namespace {

constexpr std::size_t max_cached_addresses = 8192;

ElfLayout::Reader file_reader(int fd) {
  return [fd](std::uint64_t offset, std::span<std::byte> out) {
    return ::pread(fd, out.data(), out.size(), static_cast<off_t>(offset)) == std::ssize(out);
  };
}

ElfLayout::Reader memory_reader(std::uintptr_t start) {
  return [start](std::uint64_t offset, std::span<std::byte> out) {
    return read_memory(start + offset, out);
  };
}

// Looks under /usr/lib/debug by build id, then for the file that `objcopy --add-gnu-debuglink`
// named. libdw's standard search would also load a client that asks servers on the network.
int find_debug_file(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr base,
                    const char* file, const char* link, GElf_Word crc, char** found) {
  const int fd =
      dwfl_build_id_find_debuginfo(module, user_data, name, base, file, link, crc, found);
  if (fd >= 0) {
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
  }
  const std::string& build_id = static_cast<const ElfLayout*>(*user_data)->build_id();
  if (link == nullptr || build_id.empty()) {
    return -1;
  }
  const auto folder = std::filesystem::path(name).parent_path();
  for (const auto& path : {folder / link, folder / ".debug" / link}) {
    FileDescriptor candidate(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (ElfLayout(file_reader(candidate.get())).build_id() == build_id) {
      return candidate.release();
    }
  }
  return -1;
}

constexpr Dwfl_Callbacks callbacks{.find_elf = nullptr,
                                   .find_debuginfo = find_debug_file,
                                   .section_address = nullptr,
                                   .debuginfo_path = nullptr};

}  // namespace

ModuleSymbols::ModuleSymbols(std::string path, FileDescriptor file, std::uintptr_t header_address)
    : path_(std::move(path)),
      layout_(file ? file_reader(file.get()) : memory_reader(header_address)) {
  if (!file) {
    return;
  }
  session_.reset(dwfl_begin(&callbacks));
  // At base zero, so that addresses are those of the file wherever it is loaded.
  module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), file.get(), 0, true);
  if (module_ == nullptr) {
    return;
  }
  file.release();
  dwfl_report_end(session_.get(), nullptr, nullptr);
  void** user_data = nullptr;
  dwfl_module_info(module_, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = &layout_;

  // libdw finds a unit by .debug_aranges, which Clang does not write.
  Dwarf* debug_data = dwfl_module_getdwarf(module_, &debug_bias_);
  Dwarf_Die entry{};
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(debug_data, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    unit_ranges_.add(entry);
  }
}

void ModuleSymbols::append_frames(std::uint64_t offset, std::vector<Frame>& stack) {
  const std::uint64_t address = layout_.address_of(offset);
  auto known = cache_.find(address);
  if (known == cache_.end()) {
    if (module_ != nullptr && !has_memory_for_symbols(0)) {
      stack.push_back(in_module({}, address));  // Not kept, since there may be memory later.
      return;
    }
    if (cache_.size() == max_cached_addresses) {
      cache_.clear();
    }
    std::vector<Frame> frames = module_ != nullptr ? look_up(address) : std::vector<Frame>(1);
    for (Frame& frame : frames) {
      frame = in_module(std::move(frame), address);
    }
    known = cache_.emplace(address, std::move(frames)).first;
  }
  stack.insert(stack.end(), known->second.begin(), known->second.end());
}

Frame ModuleSymbols::in_module(Frame frame, Dwarf_Addr address) const {
  frame.module = path_;
  frame.offset = address;
  frame.build_id = layout_.build_id();
  return frame;
}

std::vector<Frame> ModuleSymbols::look_up(Dwarf_Addr address) {
  std::vector<Frame> frames(1);
  if (const Dwarf_Die* unit = unit_ranges_.find(address - debug_bias_)) {
    // Under -gsplit-dwarf the functions are in a unit of another file.
    Dwarf_Die split{};
    std::uint8_t type = 0;
    dwarf_cu_info(unit->cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    frames = units_
                 .try_emplace(unit->addr,
                              type == DW_UT_skeleton && split.addr != nullptr ? split : *unit)
                 .first->second.calls_at(address - debug_bias_);
  }
  // The symbol table has the public name, and the parameters even of a file's local functions.
  GElf_Off within = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module_, address, &within, &symbol, nullptr, nullptr, nullptr);
  if (name != nullptr && within < symbol.st_size) {
    frames.back().function = function_name(name);
  }
  return frames;
}

}  // namespace ioloop::diagnostics
