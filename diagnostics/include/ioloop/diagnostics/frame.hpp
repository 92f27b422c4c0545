#pragma once

#include <cstdint>
#include <string>

namespace ioloop::diagnostics {

/// One call on a stack. What could not be found out is empty or zero.
struct Frame {
  /// Demangled.
  std::string function;
  /// The source file, as the debug data gives it.
  std::string file;
  int line = 0;
  /// The compiler merged this call into the next frame.
  bool inlined = false;
  /// The path of the program or shared library.
  std::string module;
  /// The address as `addr2line -e module` takes it. Without a module, the address in memory.
  std::uintptr_t offset = 0;
  /// The module's GNU build id, in hexadecimal.
  std::string build_id;
};

/// For example "load_profile(int) at profile.cpp:17 [inlined]".
[[nodiscard]] std::string to_string(const Frame& frame);

/// False for frames in the system's libraries and headers, and in ioloop itself.
[[nodiscard]] bool is_user_code(const Frame& frame);

/// True for the frames of ioloop and Asio.
[[nodiscard]] bool is_plumbing(const Frame& frame);

}  // namespace ioloop::diagnostics
