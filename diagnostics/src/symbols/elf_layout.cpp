#include "symbols/elf_layout.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

namespace ioloop::diagnostics {
namespace {

template <class T>
std::span<std::byte> bytes_of(T& object) {
  return std::as_writable_bytes(std::span(&object, 1));
}

std::string find_build_id(const ElfLayout::Reader& read, const Elf64_Phdr& notes) {
  const std::size_t unit = notes.p_align == 8 ? 8 : 4;
  const auto padded = [unit](std::size_t size) { return (size + unit - 1) / unit * unit; };
  struct {
    Elf64_Nhdr header;
    std::array<char, 4> owner;
  } note{};
  std::uint64_t offset = notes.p_offset;
  while (offset + sizeof note <= notes.p_offset + notes.p_filesz && read(offset, bytes_of(note))) {
    const std::uint64_t value = offset + padded(sizeof note.header + note.header.n_namesz);
    if (note.header.n_type == NT_GNU_BUILD_ID && note.owner == std::to_array("GNU")) {
      std::vector<unsigned char> id(std::min(note.header.n_descsz, 64U));
      return read(value, std::as_writable_bytes(std::span(id)))
                 ? fmt::format("{:02x}", fmt::join(id, ""))
                 : "";
    }
    offset = value + padded(note.header.n_descsz);
  }
  return {};
}

}  // namespace

ElfLayout::ElfLayout(const Reader& read) {
  Elf64_Ehdr header{};
  if (!read(0, bytes_of(header)) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return;
  }
  segments_.resize(header.e_phnum);
  if (!read(header.e_phoff, std::as_writable_bytes(std::span(segments_)))) {
    segments_.clear();
  }
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_NOTE && build_id_.empty()) {
      build_id_ = find_build_id(read, segment);
    }
  }
}

std::uint64_t ElfLayout::address_of(std::uint64_t offset) const noexcept {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
      return offset - segment.p_offset + segment.p_vaddr;
    }
  }
  return offset;
}

}  // namespace ioloop::diagnostics
