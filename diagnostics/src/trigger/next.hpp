#pragma once

#include <dlfcn.h>

#include <atomic>

namespace ioloop::diagnostics {

/// The definition that a wrapper hides: the C library's, or that of another preloaded library.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  /// Async-signal-safe from the second call on.
  Function* find() noexcept {
    if (function_ == nullptr) [[unlikely]] {
      function_ = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name_));
    }
    return function_;
  }

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return find()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

/// For a file's constructor: most wrapped calls are legal in a signal handler and after fork, where
/// dlsym is not.
void find_all(auto&... functions) noexcept { (functions.find(), ...); }

}  // namespace ioloop::diagnostics
