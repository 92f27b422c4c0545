#include "exception_hook.hpp"

#include <new>
#include <string>
#include <system_error>

#include <spdlog/logger.h>

#include <ioloop/diagnostics/logging.hpp>

namespace ioloop::detail {
namespace {

std::string describe_with_cause(const std::exception_ptr& error) {
  const std::exception_ptr first = first_of_several(error);
  return diagnostics::describe(error) +
         (first != error ? ", the first being " + diagnostics::describe(first) : "");
}

}  // namespace

void ExceptionHook::report(const std::exception_ptr& error, const Origin& origin) const {
  if (handler_) {
    const ExceptionHandler kept_if_replaced = handler_;
    kept_if_replaced(error, origin);
  } else if (origin.kind != diagnostics::Work::handler ||
             code_of(error) != std::errc::broken_pipe) {
    try {
      logger_.error("Exception in {}: {}", to_string(origin), describe_with_cause(error));
    } catch (const std::bad_alloc&) {
      logger_.error("Exception in a callback, and no memory to describe it");
    }
  }
}

void ExceptionHook::report_aside(const std::exception_ptr& error, const Origin& origin) {
  try {
    report(error, origin);
  } catch (...) {
    kept_ = kept_ ? kept_ : std::current_exception();
  }
}

}  // namespace ioloop::detail
