#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>

#include <ioloop/diagnostics/file_descriptor.hpp>
#include <ioloop/net/error.hpp>
#include <ioloop/net/service.hpp>

#include "connect/socket_calls.hpp"

namespace ioloop::net {
namespace {

using detail::system_code;

std::error_code connect_to_manager(int socket, std::string_view name) noexcept {
  if (name.front() != '/' && name.front() != '@') {
    return system_code(EAFNOSUPPORT);
  }
  detail::UnixAddress address;
  if (const std::error_code error = address.assign(name, '@')) {
    return error;
  }
  return detail::connect_to(socket, address) ? std::error_code() : system_code(errno);
}

std::error_code send_within(int socket, std::string_view text, Duration patience) noexcept {
  using std::chrono::steady_clock;
  const auto began = steady_clock::now();
  while (::send(socket, text.data(), text.size(), MSG_NOSIGNAL) < 0) {
    const int error = errno;
    const Duration waited = steady_clock::now() - began;
    if (error != EAGAIN || waited >= patience) {
      return system_code(error);
    }
    // In slices, since poll counts in an int.
    const auto slice = std::chrono::ceil<std::chrono::milliseconds>(
        std::min<Duration>(patience - waited, std::chrono::hours(1)));
    pollfd room{.fd = socket, .events = POLLOUT, .revents = 0};
    ::poll(&room, 1, static_cast<int>(slice.count()));
  }
  return {};
}

}  // namespace

std::error_code notify_service_manager(std::string_view state, Duration patience) noexcept {
  const char* name = ::secure_getenv("NOTIFY_SOCKET");
  if (name == nullptr || *name == '\0') {
    return {};
  }
  const FileDescriptor socket = detail::open_socket(AF_UNIX, SOCK_DGRAM);
  if (!socket) {
    return system_code(errno);
  }
  // Only on a connected socket does poll tell of room in the peer's queue.
  if (const std::error_code error = connect_to_manager(socket.get(), name)) {
    return error;
  }
  return send_within(socket.get(), state, patience);
}

}  // namespace ioloop::net
