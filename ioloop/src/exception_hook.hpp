#pragma once

#include <exception>
#include <utility>

#include <spdlog/fwd.h>

#include <ioloop/io_loop.hpp>

namespace ioloop::detail {

/// Where an exception goes that has left a callback: to the user's handler, or else to the log.
class ExceptionHook {
 public:
  explicit ExceptionHook(spdlog::logger& logger) : logger_(logger) {}

  void set(ExceptionHandler handler) { handler_ = std::move(handler); }

  /// Throws what the handler throws.
  void report(const std::exception_ptr& error, const Origin& origin) const;

  /// For deep in a callback. What the handler throws is kept for `rethrow_kept`.
  void report_aside(const std::exception_ptr& error, const Origin& origin);

  void rethrow_kept() {
    if (kept_) [[unlikely]] {
      std::rethrow_exception(std::exchange(kept_, nullptr));
    }
  }

 private:
  spdlog::logger& logger_;
  ExceptionHandler handler_;
  std::exception_ptr kept_;
};

}  // namespace ioloop::detail
