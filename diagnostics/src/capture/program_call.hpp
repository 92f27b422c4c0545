#pragma once

#include <csignal>

#include "capture/interrupted_call.hpp"

namespace ioloop::diagnostics {

/// Makes a system call from inside our signal handler as if the interrupted code made it: under
/// `mask`, where the program's own signals interrupt it. Returns the result, or -errno.
///
/// The program may cancel the thread or jump out of a handler from here, so callers hold nothing
/// and are not noexcept.
long call_as_program(const sigset_t& mask, long number, const CallArguments& arguments);

template <class T>
long as_argument(T* pointer) noexcept {
  return reinterpret_cast<long>(pointer);
}

}  // namespace ioloop::diagnostics
