#pragma once

#include <libunwind.h>

namespace ioloop::diagnostics {

/// The functions of libunwind's remote interface.
///
/// The library is loaded privately rather than linked: it exports `_Unwind_*`, and would take over
/// the program's exceptions, `pthread_exit` and `pthread_cancel`.
struct Libunwind {
  /// Throws std::runtime_error if the library cannot be loaded.
  static const Libunwind& load();

  decltype(&unw_create_addr_space) create_addr_space;
  decltype(&unw_destroy_addr_space) destroy_addr_space;
  decltype(&unw_set_caching_policy) set_caching_policy;
  decltype(&unw_init_remote) init_remote;
  decltype(&unw_step) step;
  decltype(&unw_get_reg) get_reg;
  decltype(&unw_is_signal_frame) is_signal_frame;
  // Exported, but in no installed header.
  int (*search_unwind_table)(unw_addr_space_t, unw_word_t ip, unw_dyn_info_t*, unw_proc_info_t*,
                             int need_unwind_info, void* arg);
};

}  // namespace ioloop::diagnostics
