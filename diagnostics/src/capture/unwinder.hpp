#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>

#include "capture/memory.hpp"
#include "capture/raw_stack.hpp"

struct unw_addr_space;

namespace ioloop::diagnostics {

struct Libunwind;

/// Walks a stack of this process without a lock that the walked thread could hold, and without a
/// read that could fault.
///
/// libunwind's local interface does neither: it calls `dl_iterate_phdr`, and follows wild pointers
/// in frames without unwind data. So this treats the process as a remote one, and supplies its own
/// tables and memory. One object serves one walk at a time.
class Unwinder {
 public:
  /// Throws std::runtime_error if libunwind cannot be loaded.
  Unwinder();
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  /// Walks the interrupted code of the calling thread, whose stack is `stack`. Async-signal-safe.
  void walk(const ucontext_t& context, AddressRange stack, RawStack& out) noexcept;

  /// Walks another thread, asleep in the kernel, of which only these registers are known.
  void walk(std::uintptr_t pc, std::uintptr_t sp, RawStack& out) noexcept;

 private:
  struct Accessors;

  /// False if another thread's fork was in the way.
  bool warm_up() noexcept;
  void walk(RawStack& out) noexcept;
  StackGap follow_callers(RawStack& out) noexcept;

  const Libunwind& api_;
  unw_addr_space* space_ = nullptr;
  std::array<std::optional<std::uintptr_t>, 17> registers_;  // In DWARF's order.
  MemoryCache memory_;
};

}  // namespace ioloop::diagnostics
