#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ioloop::diagnostics {

/// What an ELF image's program headers say. They are also in memory, so a frame gets its offset and
/// build id even when the file is gone.
class ElfLayout {
 public:
  /// Reads bytes of the image, by their offset in its file.
  using Reader = std::function<bool(std::uint64_t offset, std::span<std::byte> out)>;

  explicit ElfLayout(const Reader& read);

  /// The link-time address of the byte at `offset` in the file.
  [[nodiscard]] std::uint64_t address_of(std::uint64_t offset) const noexcept;

  /// In hexadecimal. Empty if there is none.
  [[nodiscard]] const std::string& build_id() const noexcept { return build_id_; }

 private:
  std::vector<Elf64_Phdr> segments_;
  std::string build_id_;
};

}  // namespace ioloop::diagnostics
