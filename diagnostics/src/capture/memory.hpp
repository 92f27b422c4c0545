#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ioloop::diagnostics {

/// Copies from this process's memory through the kernel, so that a bad address fails rather than
/// faults. Async-signal-safe. On failure errno is EFAULT, unless the call itself is refused.
[[nodiscard]] bool read_memory(std::uintptr_t address, std::span<std::byte> out) noexcept;

template <class T>
[[nodiscard]] bool read_object(std::uintptr_t address, T& out) noexcept {
  return read_memory(address, std::as_writable_bytes(std::span(&out, 1)));
}

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool holds(std::uintptr_t address, std::size_t size = 1) const noexcept {
    return address >= begin && address < end && size <= end - address;
  }
};

/// Serves the unwinder's many small reads: directly from the live stack, and otherwise from a few
/// cached blocks. A module's bounds are not safe to trust, since another thread may unload it.
class MemoryCache {
 public:
  /// Forgets everything. `trusted` must stay mapped until the next reset.
  void reset(AddressRange trusted) noexcept;

  [[nodiscard]] bool read(std::uintptr_t address, std::span<std::byte> out) noexcept;

  /// Whether the kernel has refused to read at all, since the last reset.
  [[nodiscard]] bool refused() const noexcept { return refused_; }

 private:
  static constexpr std::size_t block_size = 1024;
  static constexpr std::size_t block_count = 32;
  static constexpr std::uintptr_t no_block = 1;

  const std::byte* block_at(std::uintptr_t address) noexcept;

  AddressRange trusted_;
  bool refused_ = false;
  std::array<std::uintptr_t, block_count> addresses_{};
  std::array<std::array<std::byte, block_size>, block_count> blocks_{};
};

}  // namespace ioloop::diagnostics
