#include "stream/descriptors.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <stdexcept>
#include <string>

#include <ioloop/net/error.hpp>

namespace ioloop::net::detail {

int prepare_descriptor(int fd, const char* what) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || ((flags & O_NONBLOCK) == 0 && ::fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) ||
      ::fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
    const std::error_code error = system_code(errno);
    throw std::system_error(error, std::string(what) + " " + std::to_string(fd));
  }
  return flags & O_ACCMODE;
}

int socket_option(int socket, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

bool set_option(int socket, int level, int name, int value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

std::optional<Wire::Kind> socket_kind(int fd) {
  const int type = socket_option(fd, SO_TYPE);
  if (type < 0) {
    return std::nullopt;
  }
  if (type != SOCK_STREAM) {
    throw std::invalid_argument("descriptor " + std::to_string(fd) + " is not a stream socket");
  }
  const int protocol = socket_option(fd, SO_PROTOCOL);
  return protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP ? Wire::Kind::tcp
                                                              : Wire::Kind::other_socket;
}

void set_tcp_options(int socket) noexcept {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 120);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 20);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void reset_on_close(int socket) noexcept {
  const linger none{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

Peer identify_peer(int socket, const sockaddr_storage& address) noexcept {
  if (address.ss_family != AF_UNIX) {
    return peer_of(address);
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == 0) {
    return {Peer::Kind::descriptor, 0, {static_cast<std::uint32_t>(socket)}};
  }
  return {Peer::Kind::process, 0, {static_cast<std::uint32_t>(peer.pid)}};
}

}  // namespace ioloop::net::detail
