#include "capture/memory.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace ioloop::diagnostics {
namespace {

// An unwinder reads between the variables of other frames, which a sanitizer would object to.
__attribute__((no_sanitize("address", "thread"))) void read_directly(
    std::uintptr_t address, std::span<std::byte> out) noexcept {
  const auto* source = reinterpret_cast<const volatile std::byte*>(address);
  for (std::byte& byte : out) {
    byte = *source++;
  }
}

}  // namespace

bool read_memory(std::uintptr_t address, std::span<std::byte> out) noexcept {
  const iovec local{out.data(), out.size()};
  const iovec remote{reinterpret_cast<void*>(address), out.size()};
  errno = EFAULT;  // For a partial read.
  // The thread's id, because the main thread may have exited.
  return ::syscall(SYS_process_vm_readv, ::gettid(), &local, 1L, &remote, 1L, 0L) ==
         std::ssize(out);
}

void MemoryCache::reset(AddressRange trusted) noexcept {
  trusted_ = trusted;
  refused_ = false;
  addresses_.fill(no_block);
}

bool MemoryCache::read(std::uintptr_t address, std::span<std::byte> out) noexcept {
  if (trusted_.holds(address, out.size())) {
    read_directly(address, out);
    return true;
  }
  while (!out.empty()) {
    const std::size_t offset = address % block_size;
    const std::byte* block = block_at(address - offset);
    if (block == nullptr) {
      return false;
    }
    const std::size_t size = std::min(out.size(), block_size - offset);
    std::copy_n(block + offset, size, out.begin());
    address += size;
    out = out.subspan(size);
  }
  return true;
}

const std::byte* MemoryCache::block_at(std::uintptr_t address) noexcept {
  const std::size_t index = address / block_size % block_count;
  if (addresses_[index] != address) {
    addresses_[index] = no_block;
    if (!read_memory(address, blocks_[index])) {
      refused_ = refused_ || errno != EFAULT;
      return nullptr;
    }
    addresses_[index] = address;
  }
  return blocks_[index].data();
}

}  // namespace ioloop::diagnostics
