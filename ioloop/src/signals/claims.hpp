// Which loop has which signal. Dispositions belong to the process, so this table does too.

#pragma once

#include <csignal>

namespace ioloop::detail {

class Signals;

/// The disposition that passes a signal to the loop that has claimed it.
[[nodiscard]] struct sigaction forwarding_action() noexcept;

/// Gives `signo` the disposition `action`, and makes it `owner`'s. Returns the one before.
/// Throws std::invalid_argument if it cannot be had.
struct sigaction claim(int signo, Signals& owner, const struct sigaction& action);

/// Puts back the disposition from before the first claim. No handler uses the owner afterwards.
void give_up(int signo) noexcept;

[[nodiscard]] bool is_claimed(int signo) noexcept;

/// Whether `signo` has come since it was claimed, and the latest came from the kernel, as a
/// terminal's do, and not from `kill`.
[[nodiscard]] bool came_from_kernel(int signo) noexcept;

/// For a forked child: gives up every claim.
void drop_claims() noexcept;

}  // namespace ioloop::detail
