#pragma once

#include <string>

namespace ioloop::diagnostics {

/// The kernel's name for a system call, such as "fsync".
[[nodiscard]] std::string system_call_name(long number);

}  // namespace ioloop::diagnostics
