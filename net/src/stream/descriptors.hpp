#pragma once

#include <optional>

#include "stream/peer.hpp"
#include "stream/wire.hpp"

namespace ioloop::net::detail {

/// Makes `fd` non-blocking and close-on-exec, and returns its access mode.
/// Throws std::system_error if it is not open, with `what` and its number in the message.
int prepare_descriptor(int fd, const char* what = "descriptor");

/// One of SOL_SOCKET's that is an int. Negative, with errno set, if it cannot be read.
[[nodiscard]] int socket_option(int socket, int name) noexcept;

/// False, with errno set, on failure.
bool set_option(int socket, int level, int name, int value) noexcept;

/// Empty if `fd` is no socket. Throws std::invalid_argument for a socket that is not a stream.
[[nodiscard]] std::optional<Wire::Kind> socket_kind(int fd);

/// TCP_NODELAY, and probes that find a peer which has vanished. A listener passes these on.
void set_tcp_options(int socket) noexcept;

/// Has `close` send a reset, and drop what is unsent.
void reset_on_close(int socket) noexcept;

/// The other end of `socket`: by its `address` if that is an IP one, and on a Unix socket by its
/// process or else the descriptor. In any other family it is none.
[[nodiscard]] Peer identify_peer(int socket, const sockaddr_storage& address) noexcept;

}  // namespace ioloop::net::detail
