#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cstring>

#include <asio/ip/address.hpp>

#include <ioloop/diagnostics/activity.hpp>
#include <ioloop/diagnostics/peer.hpp>

namespace ioloop::net::detail {

using diagnostics::Peer;

/// None unless `address` is an IP one. A socket for both families gives an IPv4 address in its
/// mapped form, which this undoes.
inline Peer peer_of(const sockaddr_storage& address) noexcept {
  if (address.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &address, sizeof v4);
    return {Peer::Kind::ipv4, ntohs(v4.sin_port), {v4.sin_addr.s_addr}};
  }
  if (address.ss_family == AF_INET6) {
    sockaddr_in6 v6{};
    std::memcpy(&v6, &address, sizeof v6);
    const auto words = std::bit_cast<decltype(Peer::words)>(v6.sin6_addr);
    if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
      return {Peer::Kind::ipv4, ntohs(v6.sin6_port), {words[3]}};
    }
    return {Peer::Kind::ipv6, ntohs(v6.sin6_port), words};
  }
  return {};
}

/// Unspecified for a peer that has none.
inline asio::ip::address address_of(const Peer& peer) {
  using asio::ip::address_v6;
  if (peer.kind == Peer::Kind::ipv6) {
    return address_v6(std::bit_cast<address_v6::bytes_type>(peer.words));
  }
  return asio::ip::address_v4(peer.kind == Peer::Kind::ipv4 ? ntohl(peer.words[0]) : 0);
}

/// Has stall reports name a peer until the end of the scope.
class PeerScope {
 public:
  PeerScope(diagnostics::Activity& activity, const Peer& peer) noexcept : activity_(activity) {
    activity.set_peer(peer);
  }
  PeerScope(const PeerScope&) = delete;
  PeerScope& operator=(const PeerScope&) = delete;
  ~PeerScope() { activity_.set_peer({}); }

 private:
  diagnostics::Activity& activity_;
};

}  // namespace ioloop::net::detail
