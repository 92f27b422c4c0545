#pragma once

#include <ctime>

#include <ioloop/diagnostics/clock.hpp>

#include "trigger/disposition.hpp"

/// ITIMER_REAL and SIGALRM, of which a process has one. The main thread's watchdog borrows them for
/// as long as the program has no use for them.
namespace ioloop::diagnostics::process_alarm {

/// Borrows the alarm, if this is the main thread and the program shows no sign of using it.
/// `understudy` is the caller's thread timer.
[[nodiscard]] bool borrow(SignalHandler handler, timer_t understudy) noexcept;

/// Arms the alarm, or for zero disarms it. False once it has been given back. For the borrower.
[[nodiscard]] bool set(Duration delay) noexcept;

[[nodiscard]] bool is_borrowed() noexcept;

/// Leaves the timer off and the signal default. If the alarm was armed, the understudy fires in its
/// place. For any thread, and async-signal-safe.
void give_back() noexcept;

/// Passes on a SIGALRM that the kernel gave to another thread. Async-signal-safe.
void forward() noexcept;

}  // namespace ioloop::diagnostics::process_alarm
