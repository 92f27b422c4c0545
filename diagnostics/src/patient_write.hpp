#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace ioloop::diagnostics {

struct WriteManners {
  /// How long a pipe, socket or terminal may take nothing.
  std::chrono::milliseconds patience{250};
  /// For a guest in the program, whose own output would otherwise block sooner.
  bool leave_half_of_a_pipe = true;
};

/// In one call if it can, so that the lines of several processes do not mix. Returns how much it
/// wrote. If that is not all, errno says why: EAGAIN when its patience has run out, whether or not
/// `fd` is blocking. It is no cancellation point. The caller sees to SIGPIPE.
std::size_t write_whole(int fd, std::string_view text, WriteManners manners = {}) noexcept;

}  // namespace ioloop::diagnostics
