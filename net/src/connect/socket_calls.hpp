// The system calls that make a socket and give it an address. A failure leaves errno set.

#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <asio/ip/tcp.hpp>

#include <ioloop/diagnostics/file_descriptor.hpp>
#include <ioloop/net/error.hpp>

#include "stream/descriptors.hpp"

namespace ioloop::net::detail {

using Endpoint = asio::ip::tcp::endpoint;

/// Non-blocking and close-on-exec. Empty on failure.
[[nodiscard]] inline FileDescriptor open_socket(int family, int type) noexcept {
  return FileDescriptor(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

[[nodiscard]] inline bool turn_on(const FileDescriptor& socket, int level, int option) noexcept {
  return set_option(socket.get(), level, option, 1);
}

template <class Address>
[[nodiscard]] bool bind_to(const FileDescriptor& socket, const Address& address) noexcept {
  return ::bind(socket.get(), address.data(), static_cast<socklen_t>(address.size())) == 0;
}

template <class Address>
[[nodiscard]] bool connect_to(int socket, const Address& address) noexcept {
  return ::connect(socket, address.data(), static_cast<socklen_t>(address.size())) == 0;
}

/// Whether a failure to bind to `address` means only that this machine lacks its family. With IPv6
/// turned off, its sockets can still be made and localhost still names ::1.
[[nodiscard]] inline bool lacks_family(std::error_code error, const asio::ip::address& address) {
  return error == system_code(EAFNOSUPPORT) ||
         (error == system_code(EADDRNOTAVAIL) && address.is_v6() && address.is_loopback());
}

/// "127.0.0.1:4000" or "[::1]:4000".
template <class Protocol>
[[nodiscard]] std::string name_of(const asio::ip::basic_endpoint<Protocol>& endpoint) {
  std::ostringstream text;
  text << endpoint;
  return std::move(text).str();
}

/// A NUL would cut a message short. It becomes '@', as `ss` shows it.
[[nodiscard]] inline std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace(result, '\0', '@');
  return result;
}

[[nodiscard]] inline std::string quoted(std::string_view text) {
  return '"' + printable(text) + '"';
}

/// A path, or after a NUL a name in the abstract namespace.
class UnixAddress {
 public:
  static constexpr std::size_t longest_path = sizeof(sockaddr_un::sun_path) - 1;

  /// `mark` may stand for that NUL.
  [[nodiscard]] std::error_code assign(std::string_view path, char mark = '\0') noexcept {
    const bool abstract = path.starts_with(mark);
    if (path.empty() || (!abstract && path.find('\0') != std::string_view::npos)) {
      return system_code(EINVAL);
    }
    // Every byte of an abstract name counts, so it has no terminator.
    const std::size_t length = path.size() + (abstract ? 0 : 1);
    if (length > sizeof address_.sun_path) {
      return system_code(ENAMETOOLONG);
    }
    address_ = {.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address_.sun_path, path.size());
    if (abstract) {
      address_.sun_path[0] = '\0';
    }
    size_ = offsetof(sockaddr_un, sun_path) + length;
    return {};
  }

  [[nodiscard]] const sockaddr* data() const noexcept {
    return reinterpret_cast<const sockaddr*>(&address_);
  }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  sockaddr_un address_{};
  std::size_t size_ = 0;
};

}  // namespace ioloop::net::detail
