#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include <ioloop/detail/waker.hpp>

#include "core/back_off.hpp"

namespace ioloop::detail {

Waker::Waker() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {}

Waker::~Waker() {
  back_off_until([this] { return visitors_ == 0; });
}

void Waker::Visit::wake() const noexcept {
  if (waker_.asleep_ && waker_.asleep_.exchange(false)) {
    // The C library's write is a cancellation point.
    const std::uint64_t one = 1;
    ::syscall(SYS_write, waker_.fd(), &one, sizeof one);
  }
}

}  // namespace ioloop::detail
