#pragma once

#include <sys/epoll.h>

#include <cstdint>

namespace ioloop {

/// A set of the things that a descriptor can be ready for. Test one with `events & Events::read`.
class Events {
 public:
  static const Events none;
  /// Data, a connection to accept, or the end of a socket's input.
  static const Events read;
  static const Events write;
  /// An error or a hang-up; there may still be data to read. It is reported whether or not it was
  /// asked for. A peer that has only stopped sending is `read`, not this.
  static const Events error;

  constexpr Events() = default;

  [[nodiscard]] static constexpr Events from_epoll(std::uint32_t bits) noexcept {
    return Events((bits & (EPOLLIN | EPOLLOUT | EPOLLERR)) |
                  ((bits & EPOLLHUP) != 0 ? EPOLLERR : 0U));
  }
  [[nodiscard]] constexpr std::uint32_t to_epoll() const noexcept { return bits_; }

  explicit constexpr operator bool() const noexcept { return bits_ != 0; }
  friend constexpr bool operator==(Events, Events) = default;
  friend constexpr Events operator|(Events a, Events b) noexcept {
    return Events(a.bits_ | b.bits_);
  }
  friend constexpr Events operator&(Events a, Events b) noexcept {
    return Events(a.bits_ & b.bits_);
  }
  constexpr Events operator~() const noexcept { return from_epoll(~bits_ & ~EPOLLHUP); }
  constexpr Events& operator|=(Events other) noexcept { return *this = *this | other; }
  constexpr Events& operator&=(Events other) noexcept { return *this = *this & other; }

 private:
  explicit constexpr Events(std::uint32_t bits) noexcept : bits_(bits) {}

  std::uint32_t bits_ = 0;
};

inline constexpr Events Events::none{};
inline constexpr Events Events::read{EPOLLIN};
inline constexpr Events Events::write{EPOLLOUT};
inline constexpr Events Events::error{EPOLLERR};

}  // namespace ioloop
