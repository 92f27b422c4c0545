#include "report/system_call_name.hpp"

namespace ioloop::diagnostics {

std::string system_call_name(long number) {
  switch (number) {
#include "system_call_names.inc"  // Made by the build, from the kernel's header.
    default:
      return "number " + std::to_string(number);
  }
}

}  // namespace ioloop::diagnostics
