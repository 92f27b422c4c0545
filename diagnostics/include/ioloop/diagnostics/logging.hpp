#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include <spdlog/fwd.h>

namespace ioloop::diagnostics {

/// Returns `logger`, or for null a new one that writes to standard error.
/// Throws std::invalid_argument if it has one of spdlog's single-threaded (`_st`) sinks: reports
/// are logged from another thread than the loop's.
[[nodiscard]] std::shared_ptr<spdlog::logger> checked_logger(
    std::shared_ptr<spdlog::logger> logger);

/// `text` with control characters written as `\xNN`, so that it cannot forge a line of a log.
[[nodiscard]] std::string printable(std::string_view text);

/// The exception's type and message, as printable text.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace ioloop::diagnostics
