#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace ioloop::diagnostics {

/// The readable form of a mangled symbol or type name, or else the name as it is.
inline std::string demangle(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

/// A function's name from its symbol, without the version or the compiler's suffix (`.cold`).
inline std::string function_name(const std::string& symbol) {
  std::string bare = symbol.substr(0, symbol.find_first_of("@."));
  // GCC names a coroutine's body as a function of its frame, and that after the coroutine's symbol.
  if (const std::size_t inner = bare.rfind("_Z");
      inner != std::string::npos && symbol.compare(bare.size(), 6, ".Frame") == 0) {
    bare.erase(0, inner);
  }
  // A C function named `f` would otherwise demangle as the type `float`.
  return bare.starts_with("_Z") ? demangle(bare) : bare;
}

}  // namespace ioloop::diagnostics
