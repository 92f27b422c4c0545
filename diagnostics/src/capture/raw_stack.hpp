#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <ioloop/diagnostics/stall_report.hpp>

namespace ioloop::diagnostics {

/// A stack as the signal handler can hold it. Each address lies within the instruction that was
/// running or calling, so it gives the right line as it is.
struct RawStack {
  std::array<std::uintptr_t, 64> slots{};
  std::size_t size = 0;
  StackGap gap = StackGap::none;

  [[nodiscard]] std::span<const std::uintptr_t> addresses() const noexcept {
    return {slots.data(), size};
  }
};

}  // namespace ioloop::diagnostics
