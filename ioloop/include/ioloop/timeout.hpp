#pragma once

#include <cstdint>

namespace ioloop {

namespace detail {
class Timers;
}

/// Names a timer, for `remove_timeout` and `reset_timeout`. It owns nothing, may be copied or
/// dropped, and stays safe to use after its timer has gone. The default value names no timer.
class Timeout {
 public:
  Timeout() = default;

  friend bool operator==(Timeout, Timeout) = default;

 private:
  friend detail::Timers;

  Timeout(std::uint64_t id, std::uint32_t slot, std::uint32_t loop) noexcept
      : id_(id), slot_(slot), loop_(loop) {}

  std::uint64_t id_ = 0;
  std::uint32_t slot_ = 0;
  std::uint32_t loop_ = 0;
};

}  // namespace ioloop
