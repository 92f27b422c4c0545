// The system calls that the bare server, the load generator and the latency probes have in common.

#pragma once

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace bench {

using ioloop::FileDescriptor;

inline void check(long result, const char* call) {
  if (result < 0) {
    ioloop::throw_errno(call);
  }
}

inline void set_option(const FileDescriptor& socket, int level, int name, int value) {
  check(::setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

inline sockaddr_in loopback_address(std::uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

inline FileDescriptor open_socket(int type) {
  return {::socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"};
}

inline std::uint16_t port_of(int socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check(::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

/// Returns the port that the kernel chose.
inline std::uint16_t bind_to_loopback(const FileDescriptor& socket) {
  const sockaddr_in address = loopback_address(0);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  return port_of(socket.get());
}

class Epoll {
 public:
  void add(int fd, std::uint32_t events, void* tag) { control(EPOLL_CTL_ADD, fd, events, tag); }
  void modify(int fd, std::uint32_t events, void* tag) { control(EPOLL_CTL_MOD, fd, events, tag); }

  std::span<const epoll_event> wait(int milliseconds) {
    const int count =
        ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), milliseconds);
    return {ready_.data(), count < 0 ? 0 : static_cast<std::size_t>(count)};
  }

 private:
  void control(int operation, int fd, std::uint32_t events, void* tag) {
    epoll_event event{events, {.ptr = tag}};
    check(::epoll_ctl(epoll_.get(), operation, fd, &event), "epoll_ctl");
  }

  FileDescriptor epoll_{::epoll_create1(EPOLL_CLOEXEC), "epoll_create1"};
  std::array<epoll_event, 256> ready_{};
};

}  // namespace bench
