#pragma once

namespace ioloop::diagnostics {

/// Whether the program's calls reach our wrappers of the C library. They do not if ioloop was
/// loaded with `dlopen`, or if the program or a sanitizer has its own; and then borrowing the alarm
/// would not be safe.
[[nodiscard]] bool libc_wrappers_are_in_force() noexcept;

}  // namespace ioloop::diagnostics
