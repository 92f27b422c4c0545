#include "capture/libunwind.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace ioloop::diagnostics {
namespace {

[[noreturn]] void fail() {
  throw std::runtime_error(
      std::string("the stall detector needs libunwind (Debian package libunwind8): ") +
      ::dlerror());
}

template <class Function>
void bind(void* library, Function*& function, const std::string& name) {
  function = reinterpret_cast<Function*>(::dlsym(library, ("_Ux86_64_" + name).c_str()));
  if (function == nullptr) {
    fail();
  }
}

Libunwind open_library() {
  // RTLD_NOW keeps the dynamic linker out of the signal handler.
  void* library = ::dlopen("libunwind-x86_64.so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail();
  }
  Libunwind api{};
  bind(library, api.create_addr_space, "create_addr_space");
  bind(library, api.destroy_addr_space, "destroy_addr_space");
  bind(library, api.set_caching_policy, "set_caching_policy");
  bind(library, api.init_remote, "init_remote");
  bind(library, api.step, "step");
  bind(library, api.get_reg, "get_reg");
  bind(library, api.is_signal_frame, "is_signal_frame");
  bind(library, api.search_unwind_table, "dwarf_search_unwind_table");
  return api;
}

}  // namespace

const Libunwind& Libunwind::load() {
  static const Libunwind api = open_library();
  return api;
}

}  // namespace ioloop::diagnostics
