#pragma once

#include <csignal>

namespace ioloop::diagnostics {

using SignalHandler = void (*)(int signo, siginfo_t* info, void* context);

/// Installs `handler`, with every signal blocked while it runs, unless the program has given
/// `signo` a disposition of its own.
[[nodiscard]] bool take_if_default(int signo, SignalHandler handler) noexcept;

/// Makes `signo` default again. Any instance still pending is discarded: it would kill the process.
/// Async-signal-safe.
void restore_default(int signo) noexcept;

[[nodiscard]] bool is_blocked_here(int signo) noexcept;

}  // namespace ioloop::diagnostics
