#include <cerrno>
#include <stdexcept>
#include <string>

#include <ioloop/net/sockets.hpp>
#include <ioloop/net/udp_socket.hpp>

#include "connect/lookup.hpp"
#include "connect/socket_calls.hpp"
#include "stream/descriptors.hpp"
#include "udp/channel.hpp"

namespace ioloop::net {
namespace {

using detail::socket_option;
using detail::system_code;

// Given SO_REUSEPORT, the kernel counts a port that is already shared as free. So a socket that
// wants a free one gets the option only afterwards. SO_REUSEADDR would let anyone share the port.
bool bind_port(const FileDescriptor& socket, const UDPSocket::Endpoint& local, bool reuse_port) {
  const auto share = [&] {
    return !reuse_port || detail::turn_on(socket, SOL_SOCKET, SO_REUSEPORT);
  };
  return local.port() == 0 ? detail::bind_to(socket, local) && share()
                           : share() && detail::bind_to(socket, local);
}

FileDescriptor bind_udp(std::uint16_t port, std::string_view host, const UDPOptions& options) {
  std::vector<asio::ip::address> addresses = detail::addresses_to_bind(host);
  if (host.empty()) {
    std::ranges::reverse(addresses);  // IPv6's wildcard can serve both families.
  }
  UDPSocket::Endpoint local;
  std::error_code error;
  for (const asio::ip::address& address : addresses) {
    local = {address, port};
    FileDescriptor socket = detail::open_socket(local.protocol().family(), SOCK_DGRAM);
    if (socket &&
        (address.is_v4() ||
         detail::set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, host.empty() ? 0 : 1)) &&
        bind_port(socket, local, options.reuse_port)) {
      return socket;
    }
    error = system_code(errno);
    if (!detail::lacks_family(error, address)) {
      break;
    }
  }
  throw std::system_error(error, "cannot bind UDP to " + detail::name_of(local));
}

FileDescriptor adopt(FileDescriptor socket) {
  const int family = socket_option(socket.get(), SO_DOMAIN);
  if ((family != AF_INET && family != AF_INET6) ||
      socket_option(socket.get(), SO_TYPE) != SOCK_DGRAM ||
      socket_option(socket.get(), SO_PROTOCOL) != IPPROTO_UDP) {
    throw std::invalid_argument("UDPSocket: descriptor " + std::to_string(socket.get()) +
                                " is not a UDP socket");
  }
  detail::prepare_descriptor(socket.get());
  return socket;
}

}  // namespace

UDPSocket::UDPSocket(IOLoop& loop, std::uint16_t port, std::string_view address,
                     const UDPOptions& options, std::source_location where)
    : channel_(
          std::make_shared<detail::UDPChannel>(loop, bind_udp(port, address, options), where)) {}

UDPSocket::UDPSocket(IOLoop& loop, FileDescriptor socket, std::source_location where)
    : channel_(std::make_shared<detail::UDPChannel>(loop, adopt(std::move(socket)), where)) {}

UDPSocket& UDPSocket::operator=(UDPSocket&& other) noexcept {
  UDPSocket replaced(std::move(other));
  channel_.swap(replaced.channel_);
  return *this;
}

UDPSocket::~UDPSocket() {
  if (channel_ && channel_->inherited()) {
    // The callbacks and waits are the parent's.
    channel_->close_inherited();
    diagnostics::abandon(new (std::nothrow) std::shared_ptr(std::move(channel_)));
  } else if (channel_ && !channel_->closed()) {
    channel().close(asio::error::operation_aborted);
  }
}

detail::UDPChannel& UDPSocket::channel() const {
  if (!channel_) [[unlikely]] {
    throw std::logic_error("this UDPSocket is empty");
  }
  if (IOLoop* owner = channel_->loop()) [[likely]] {
    ioloop::detail::require_owner(*owner);
  }
  return *channel_;
}

void UDPSocket::connect(const Endpoint& peer) {
  std::error_code error;
  if (channel().closed()) {
    error = Error::stream_closed;
  } else if (!detail::connect_to(channel_->socket(), peer)) {
    error = system_code(errno);
  }
  if (error) {
    throw std::system_error(error, "cannot connect UDP to " + detail::name_of(peer));
  }
}

void UDPSocket::on_datagram(Function<void(const Datagram&)> callback, std::source_location where) {
  channel().set_reader(std::move(callback), where);
}

void UDPSocket::on_error(Function<void(std::error_code)> callback, std::source_location where) {
  channel().set_error_reader(std::move(callback), where);
}

std::error_code UDPSocket::try_send_to(std::string_view data, const Endpoint& destination) {
  return channel().send(data, &destination);
}

std::error_code UDPSocket::try_send(std::string_view data) { return channel().send(data, nullptr); }

std::error_code UDPSocket::reply(const Datagram& request, std::string_view data) {
  return channel().reply(request, data);
}

void UDPSocket::close() { channel().close(Error::stream_closed); }

bool UDPSocket::closed() const { return channel().closed(); }

std::uint16_t UDPSocket::local_port() const {
  return closed() ? 0 : net::local_port(native_handle());
}

int UDPSocket::native_handle() const { return channel().socket(); }

IOLoop& UDPSocket::loop() const {
  IOLoop* owner = channel().loop();
  if (owner == nullptr) [[unlikely]] {
    throw std::logic_error("this UDPSocket's loop has been destroyed");
  }
  return *owner;
}

}  // namespace ioloop::net
