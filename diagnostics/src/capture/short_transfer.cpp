#include "capture/short_transfer.hpp"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "capture/program_call.hpp"

namespace ioloop::diagnostics {
namespace {

// The kernel moves no more than this in one call.
constexpr std::size_t most_in_one_call = 0x7ffff000;

iovec buffer(long address, long size) {
  return {reinterpret_cast<void*>(address), static_cast<std::size_t>(size)};
}

}  // namespace

std::optional<ShortTransfer> ShortTransfer::of(const InterruptedCall& call) noexcept {
  if (!call.number || !call.result || *call.result <= 0) {
    return std::nullopt;
  }
  ShortTransfer transfer(call, *call.number, *call.result);
  if (!transfer.read_arguments()) {
    return std::nullopt;
  }
  std::size_t wanted = 0;
  for (const iovec& segment : transfer.segments()) {
    wanted += segment.iov_len;
  }
  if (transfer.done_ >= std::min(wanted, most_in_one_call) || !transfer.classify_descriptor()) {
    return std::nullopt;
  }
  return transfer;
}

// The kernel has just read the same arguments, so their pointers are good.
bool ShortTransfer::read_arguments() noexcept {
  const auto [first, second, third, fourth, fifth, sixth] = arguments_;
  input_ = number_ == SYS_read || number_ == SYS_readv || number_ == SYS_recvfrom ||
           number_ == SYS_recvmsg;
  switch (number_) {
    case SYS_getrandom:
      buffer_ = buffer(first, second);
      return true;
    case SYS_sendfile:
      buffer_ = buffer(0, fourth);
      return true;
    case SYS_copy_file_range:
      buffer_ = buffer(0, fifth);
      return true;
    case SYS_sendto:
    case SYS_recvfrom:
      flags_ = static_cast<int>(fourth);
      [[fallthrough]];
    case SYS_write:
    case SYS_read:
      buffer_ = buffer(second, third);
      return true;
    case SYS_pwritev2:
      if (fourth != -1 || static_cast<int>(sixth) != 0) {
        return false;
      }
      [[fallthrough]];
    case SYS_writev:
    case SYS_readv:
      vector_ = {reinterpret_cast<const iovec*>(second), static_cast<unsigned>(third)};
      return true;
    case SYS_sendmsg:
    case SYS_recvmsg: {
      const auto& message = *reinterpret_cast<const msghdr*>(second);
      vector_ = {message.msg_iov, message.msg_iovlen};
      flags_ = static_cast<int>(third);
      // Ancillary data goes out with the first byte; coming in, it may be why the call ended.
      return !input_ || message.msg_control == nullptr;
    }
    default:
      return false;
  }
}

bool ShortTransfer::classify_descriptor() noexcept {
  if (number_ == SYS_getrandom || number_ == SYS_copy_file_range) {
    return true;
  }
  constexpr long harmless_flags = MSG_NOSIGNAL | MSG_MORE | MSG_WAITALL;
  struct stat status{};
  if ((flags_ & ~harmless_flags) != 0 || ::fstat(fd(), &status) != 0) {
    return false;
  }
  if (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR) {  // /dev/zero, /dev/urandom
    return input_;
  }
  if (S_ISREG(status.st_mode)) {
    return number_ == SYS_sendfile;  // A write is short only because the disk is full.
  }
  if ((::fcntl(fd(), F_GETFL) & O_NONBLOCK) != 0) {
    return false;
  }
  if (S_ISSOCK(status.st_mode)) {
    medium_ = Medium::socket;
    return socket_option<int>(fd(), SO_TYPE) == SOCK_STREAM &&
           (!input_ || (flags_ & MSG_WAITALL) != 0);
  }
  // sendfile moves only what a pipe has room for.
  medium_ = Medium::pipe_or_terminal;
  return !input_ && number_ != SYS_sendfile && (S_ISFIFO(status.st_mode) || ::isatty(fd()) == 1);
}

std::span<const iovec> ShortTransfer::segments() const noexcept {
  return vector_.empty() ? std::span(&buffer_, 1) : vector_;
}

long ShortTransfer::finish(const sigset_t& mask) const {
  std::size_t total = done_;
  std::size_t skip = done_;
  for (const iovec& segment : segments()) {
    const std::size_t offset = std::min(skip, segment.iov_len);
    skip -= offset;
    const std::size_t size = std::min(segment.iov_len - offset, most_in_one_call - total);
    if (size == 0) {
      continue;
    }
    if (waits() && !may_go_on(mask, total == done_)) {
      break;
    }
    const long moved = move(mask, as_argument(segment.iov_base) + static_cast<long>(offset),
                            static_cast<long>(size));
    total += static_cast<std::size_t>(std::max(moved, 0L));
    if (moved != static_cast<long>(size)) {
      break;
    }
  }
  return static_cast<long>(total);
}

// A call that has moved some bytes returns them at any signal, and leaves a socket's error for the
// next call. A new call would be restarted, and would use the error up. So the interrupted wait
// goes on in ppoll, which does neither.
bool ShortTransfer::may_go_on(const sigset_t& mask, bool wait) const {
  const auto limit = socket_option<timeval>(fd(), input_ ? SO_RCVTIMEO : SO_SNDTIMEO);
  timespec timeout = wait ? timespec{limit.tv_sec, limit.tv_usec * 1000} : timespec{};
  const bool forever = wait && limit.tv_sec == 0 && limit.tv_usec == 0;
  pollfd entry{.fd = fd(), .events = static_cast<short>(input_ ? POLLIN : POLLOUT), .revents = 0};
  const long ready = call_as_program(mask, SYS_ppoll,
                                     {as_argument(&entry), 1, forever ? 0 : as_argument(&timeout)});
  return ready >= (wait ? 1 : 0) && (medium_ != Medium::socket || (entry.revents & POLLERR) == 0);
}

long ShortTransfer::move(const sigset_t& mask, long address, long size) const {
  if (number_ == SYS_getrandom) {
    return call_as_program(mask, number_, {address, size, arguments_[2]});
  }
  // In the next two the kernel has advanced the offsets.
  if (number_ == SYS_copy_file_range) {
    return call_as_program(mask, number_,
                           {fd(), arguments_[1], arguments_[2], arguments_[3], size, 0});
  }
  if (number_ == SYS_sendfile) {
    return call_as_program(mask, number_, {fd(), arguments_[1], arguments_[2], size});
  }
  if (medium_ != Medium::socket) {
    return call_as_program(mask, input_ ? SYS_read : SYS_write, {fd(), address, size});
  }
  return input_ ? call_as_program(mask, SYS_recvfrom, {fd(), address, size, flags_})
                : call_as_program(mask, SYS_sendto, {fd(), address, size, flags_ | MSG_NOSIGNAL});
}

}  // namespace ioloop::diagnostics
