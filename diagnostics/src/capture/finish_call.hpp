#pragma once

#include <ucontext.h>

#include <csignal>

#include "capture/interrupted_call.hpp"

namespace ioloop::diagnostics {

/// Whether the thread was asleep in `call` when the signal came. Async-signal-safe.
[[nodiscard]] bool was_waiting(const InterruptedCall& call) noexcept;

/// Undoes the effect of `signo` on the call that it interrupted. Even with SA_RESTART, a handler
/// makes sleeps, polls and timed waits fail with EINTR, and blocking writes come back short. This
/// sees the call through, under `mask`, and stores its result in `context`. A call that is not
/// known for certain is left alone. For the signal handler only; it blocks as long as the call
/// does.
void finish_call(const InterruptedCall& call, int signo, const sigset_t& mask, ucontext_t& context);

}  // namespace ioloop::diagnostics
