#pragma once

#include <sys/uio.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>

#include "capture/interrupted_call.hpp"

namespace ioloop::diagnostics {

/// A call that would have moved all its bytes, but returned a part because a signal came.
/// Async-signal-safe.
class ShortTransfer {
 public:
  /// Empty if the call is complete, or may come back short with no signal.
  static std::optional<ShortTransfer> of(const InterruptedCall& call) noexcept;

  /// Whether the call was waiting for a peer, rather than working.
  [[nodiscard]] bool waits() const noexcept { return medium_ != Medium::no_peer; }

  /// Moves the rest under the program's signal mask, and returns the total.
  [[nodiscard]] long finish(const sigset_t& mask) const;

 private:
  enum class Medium : std::uint8_t { socket, pipe_or_terminal, no_peer };

  ShortTransfer(const InterruptedCall& call, long number, long result) noexcept
      : arguments_(call.arguments), number_(number), done_(static_cast<std::size_t>(result)) {}

  bool read_arguments() noexcept;
  bool classify_descriptor() noexcept;
  [[nodiscard]] int fd() const noexcept { return static_cast<int>(arguments_[0]); }
  [[nodiscard]] std::span<const iovec> segments() const noexcept;
  [[nodiscard]] bool may_go_on(const sigset_t& mask, bool wait) const;
  [[nodiscard]] long move(const sigset_t& mask, long address, long size) const;

  CallArguments arguments_;
  long number_;
  std::size_t done_;
  iovec buffer_{};
  std::span<const iovec> vector_;  // In place of buffer_, for the calls that take several.
  long flags_ = 0;
  bool input_ = false;
  Medium medium_ = Medium::no_peer;
};

}  // namespace ioloop::diagnostics
