// What the tests of blocking calls share.

#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>

// The ways in which glibc 2.41 makes a call, so that they are tested whichever glibc this is. Each
// function takes the number as its seventh argument, on the stack.
extern "C" {
using StackCall = long(long, long, long, long, long, long, long number);
StackCall call_directly, call_by_stub, call_by_stub_with_frame_pointer;
}

namespace blocking_calls {

inline constexpr long large = 8 << 20;

// The result, or -errno.
inline long outcome(long result) { return result == -1 ? -errno : result; }

inline std::string& pattern() {
  static std::string text = [] {
    std::string numbers;
    for (int i = 0; std::ssize(numbers) < large; ++i) {
      numbers += std::to_string(i);
    }
    return numbers.substr(0, large);
  }();
  return text;
}

inline long write_pattern(int fd) { return ::write(fd, pattern().data(), large); }

}  // namespace blocking_calls
