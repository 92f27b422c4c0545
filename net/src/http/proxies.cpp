#include "http/proxies.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <stdexcept>

#include <ioloop/diagnostics/logging.hpp>

#include "http/text.hpp"

namespace ioloop::net::detail {
namespace {

using asio::ip::address;

asio::ip::address_v6 mapped(const address& ip) {
  return ip.is_v4() ? make_address_v6(asio::ip::v4_mapped, ip.to_v4())
                    : asio::ip::address_v6(ip.to_v6().to_bytes());
}

std::optional<address> parse_address(std::string_view text) {
  std::error_code error;
  const address ip = asio::ip::make_address(std::string(text.substr(0, text.find('%'))), error);
  return error ? std::nullopt : std::optional(ip);
}

// Some proxies add the port.
std::optional<address> parse_hop(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (std::ranges::count(text, ':') == 1) {
    text = take_until(text, ':');
  }
  std::optional<address> ip = parse_address(text);
  if (ip && ip->is_v6() && ip->to_v6().is_v4_mapped()) {
    return make_address_v4(asio::ip::v4_mapped, ip->to_v6());
  }
  return ip;
}

asio::ip::network_v6 parse_network(std::string_view name) {
  std::string_view length = name;
  const std::optional<address> ip = parse_address(take_until(length, '/'));
  const unsigned all = ip && ip->is_v4() ? 32 : 128;
  unsigned bits = all;
  const auto [end, error] = std::from_chars(length.begin(), length.end(), bits);
  const bool has_length = name.find('/') != std::string_view::npos;
  if (!ip || bits > all || (has_length && (error != std::errc() || end != length.end()))) {
    throw std::invalid_argument("the trusted proxy \"" + diagnostics::printable(name) +
                                R"(" is not an address, a network or "unix")");
  }
  return {mapped(*ip), static_cast<unsigned short>(128 - all + bits)};
}

}  // namespace

TrustedProxies::TrustedProxies(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (trimmed(name) == "unix") {
      unix_sockets_ = true;
    } else {
      networks_.push_back(parse_network(trimmed(name)));
    }
  }
}

bool TrustedProxies::include(const Peer& peer) const {
  const bool has_address = peer.kind == Peer::Kind::ipv4 || peer.kind == Peer::Kind::ipv6;
  return has_address ? include(address_of(peer)) : unix_sockets_ && peer.kind != Peer::Kind::none;
}

bool TrustedProxies::include(const address& ip) const {
  return std::ranges::any_of(networks_, [&ip](const asio::ip::network_v6& network) {
    return asio::ip::network_v6(mapped(ip), network.prefix_length()).network() == network.network();
  });
}

address TrustedProxies::client_of(address proxy, std::string_view forwarded_for) const {
  while (!forwarded_for.empty()) {
    const std::size_t last = forwarded_for.rfind(',') + 1;
    const std::optional<address> hop = parse_hop(trimmed(forwarded_for.substr(last)));
    if (!hop || !include(*hop)) {
      return hop.value_or(proxy);
    }
    proxy = *hop;
    forwarded_for = forwarded_for.substr(0, std::max<std::size_t>(last, 1) - 1);
  }
  return proxy;
}

}  // namespace ioloop::net::detail
