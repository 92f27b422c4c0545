#include "stream/wire.hpp"

#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include <ioloop/diagnostics/signal_block.hpp>
#include <ioloop/net/error.hpp>

#include "stream/descriptors.hpp"

namespace ioloop::net::detail {
namespace {

constexpr std::uint32_t input_events = EPOLLIN | EPOLLRDHUP | EPOLLPRI | EPOLLET;

// The kernel cuts a call at about 2 GiB, however much room there is.
constexpr std::size_t surely_not_cut = std::size_t{1} << 30;

// A pipe has no MSG_NOSIGNAL, and the program may have left SIGPIPE fatal.
ssize_t write_without_sigpipe(int fd, std::span<const iovec> parts) noexcept {
  const diagnostics::SignalBlock block;
  const ssize_t count = ::writev(fd, parts.data(), static_cast<int>(parts.size()));
  const int error = errno;
  // A reader that leaves in the middle of a write raises it too, with a short count.
  if (count < 0 ? error == EPIPE
                : static_cast<std::size_t>(count) < parts[0].iov_len + parts[1].iov_len) {
    sigset_t sigpipe;
    ::sigemptyset(&sigpipe);
    ::sigaddset(&sigpipe, SIGPIPE);
    const timespec at_once{};
    ::sigtimedwait(&sigpipe, nullptr, &at_once);
  }
  errno = error;
  return count;
}

void unwatch_and_close(ioloop::detail::Watcher& watcher, IOLoop& loop) noexcept {
  const FileDescriptor fd(watcher.fd());
  watcher.unwatch(loop);
}

}  // namespace

class Wire::OutputPipe final : public ioloop::detail::Watcher {
 public:
  explicit OutputPipe(Wire& wire) noexcept : Watcher(wire.where), wire_(wire) {}

 private:
  void on_events(std::uint32_t events) override {
    wire_.writable_ = true;
    wire_.output_gone_ = wire_.output_gone_ || (events & (EPOLLERR | EPOLLHUP)) != 0;
    wire_.on_ready();
  }

  Wire& wire_;
};

Wire::Wire(std::source_location place) noexcept : Watcher(place) {}

Wire::~Wire() = default;

void Wire::open(Kind kind, FileDescriptor input, FileDescriptor output) {
  kind_ = kind;
  // Elsewhere a read can stop early: at a line, a packet, or descriptors that were sent along.
  short_read_drains_ = kind == Kind::tcp;
  readable_ = input_gone_ = !input;
  output_gone_ = kind == Kind::pipes && !output;
  if (input) {
    watch(loop(), input.get(), input_events);
  }
  if (output) {
    try {
      output_pipe_ = std::make_unique<OutputPipe>(*this);
      output_pipe_->watch(loop(), output.get(), EPOLLET);
    } catch (...) {
      unwatch(loop());
      throw;
    }
  }
  input.release();
  output.release();
}

void Wire::on_events(std::uint32_t events) {
  if (events != EPOLLOUT) {
    readable_ = true;
  }
  if ((events & ~(EPOLLIN | EPOLLOUT)) != 0) [[unlikely]] {
    // The end of the input, or what follows urgent data, brings no event of its own after this.
    short_read_drains_ = false;
    input_gone_ = input_gone_ || (events & EPOLLHUP) != 0;
    if (kind_ != Kind::pipes) {
      output_gone_ = input_gone_;
      fault_ = fault_ || (events & EPOLLERR) != 0;
    }
  }
  if (kind_ != Kind::pipes && (events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0) {
    writable_ = true;
  }
  on_ready();
}

// Sockets go through `syscall`, since the C library makes its own calls points of cancellation, at
// two locked instructions each.
Transfer Wire::read(std::span<char> buffer) noexcept {
  ssize_t count = 0;
  if (kind_ != Kind::pipes) [[likely]] {
    count = ::syscall(SYS_recvfrom, fd(), buffer.data(), buffer.size(), 0, nullptr, nullptr);
  } else if (fd() >= 0) {
    count = ::read(fd(), buffer.data(), buffer.size());
  }
  if (count > 0) [[likely]] {
    const auto bytes = static_cast<std::size_t>(count);
    readable_ = !short_read_drains_ || bytes >= std::min(buffer.size(), surely_not_cut);
    return {bytes};
  }
  readable_ = count < 0 && errno == EINTR;
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
    return {};
  }
  exhausted_ = true;
  return {0, count == 0 ? std::error_code(asio::error::eof) : system_code(errno)};
}

Transfer Wire::write(std::string_view first, std::string_view second) noexcept {
  Transfer done;
  while (!first.empty() || !second.empty()) {
    if (first.empty()) {
      std::swap(first, second);
    }
    const ssize_t result = write_once(first, second);
    if (result < 0 && errno != EINTR) {
      done.error = errno == EAGAIN ? await_room() : system_code(errno);
      break;
    }
    const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
    done.bytes += count;
    if (kind_ == Kind::tcp && count < std::min(first.size() + second.size(), surely_not_cut)) {
      done.error = await_room();
      break;
    }
    second.remove_prefix(count - std::min(count, first.size()));
    first.remove_prefix(std::min(count, first.size()));
  }
  return done;
}

ssize_t Wire::write_once(std::string_view first, std::string_view second) const noexcept {
  if (kind_ != Kind::pipes && second.empty()) [[likely]] {
    return ::syscall(SYS_sendto, fd(), first.data(), first.size(), MSG_NOSIGNAL, nullptr, 0);
  }
  std::array parts{iovec{const_cast<char*>(first.data()), first.size()},
                   iovec{const_cast<char*>(second.data()), second.size()}};
  if (kind_ == Kind::pipes) {
    return write_without_sigpipe(output_fd(), parts);
  }
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return ::syscall(SYS_sendmsg, fd(), &message, MSG_NOSIGNAL);
}

// EPOLLOUT is asked for at the first short write, and kept: TCP gives it only after another.
std::error_code Wire::await_room() noexcept {
  writable_ = false;
  Watcher& watcher = output_pipe_ ? *output_pipe_ : static_cast<Watcher&>(*this);
  return watcher.rewatch(loop(), watcher.watched_events() | EPOLLOUT) ? std::error_code()
                                                                      : system_code(errno);
}

int Wire::output_fd() const noexcept {
  if (kind_ != Kind::pipes) {
    return fd();
  }
  return output_pipe_ ? output_pipe_->fd() : -1;
}

void Wire::end_output() noexcept {
  if (kind_ != Kind::pipes) {
    ::shutdown(fd(), SHUT_WR);
  } else if (output_pipe_) {
    unwatch_and_close(*output_pipe_, loop());
    output_gone_ = true;
  }
}

void Wire::close(bool reset) noexcept {
  if (kind_ == Kind::pipes) {
    end_output();
  } else if (reset) {
    reset_on_close(fd());
  }
  unwatch_and_close(*this, loop());
  readable_ = writable_ = fault_ = false;
}

void Wire::close_inherited() const noexcept {
  const FileDescriptor input(fd());
  const FileDescriptor output(output_pipe_ ? output_pipe_->fd() : -1);
}

std::size_t Wire::undelivered() const noexcept {
  int count = 0;
  ::ioctl(output_fd(), kind_ == Kind::pipes ? FIONREAD : SIOCOUTQ, &count);
  return static_cast<std::size_t>(count);
}

std::error_code Wire::take_fault() noexcept {
  fault_ = false;
  const int error = socket_option(fd(), SO_ERROR);
  return error > 0 ? system_code(error) : std::error_code();
}

}  // namespace ioloop::net::detail
