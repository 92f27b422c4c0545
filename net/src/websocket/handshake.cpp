// The opening handshake, as in section 4.2 of RFC 6455.

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include <ioloop/net/websocket_handler.hpp>

#include "http/text.hpp"
#include "websocket/engine.hpp"
#include "websocket/origin.hpp"

namespace ioloop::net {
namespace {

using detail::same_ignoring_case;
using Headers = std::vector<Header>;

void check_options(const WebSocketOptions& options) {
  constexpr Duration zero{};
  if (std::min({options.max_message, options.max_send_queue, options.max_receive_queue}) == 0) {
    throw std::invalid_argument("WebSocketOptions: a size is zero");
  }
  if (std::min(options.message_timeout.value(), options.close_timeout.value()) <= zero) {
    throw std::invalid_argument(
        "WebSocketOptions: a timeout is not positive; for none, use Duration::max()");
  }
  if (std::min(options.ping_interval.value(), options.ping_timeout.value_or(zero).value()) < zero) {
    throw std::invalid_argument("WebSocketOptions: a time for pings is negative");
  }
}

std::optional<std::string_view> only(const Headers& headers, std::string_view name) {
  std::optional<std::string_view> value;
  for (const Header& header : headers) {
    if (same_ignoring_case(header.name, name) && std::exchange(value, header.value)) {
      throw HTTPError(400, "More than one " + std::string(name) + " header");
    }
  }
  return value;
}

/// Whether it is 16 bytes in base64.
bool is_key(std::string_view key) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  return key.size() == 24 && key.find_first_not_of(digits) == 22 && key.ends_with("==");
}

std::string answer_to(std::string_view key) {
  const std::string text = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, 20> digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha1(), nullptr) != 1) {
    throw std::runtime_error("accept_websocket: OpenSSL has no SHA-1");
  }
  std::array<unsigned char, 29> encoded{};
  const int size = EVP_EncodeBlock(encoded.data(), digest.data(), static_cast<int>(digest.size()));
  return {encoded.begin(), encoded.begin() + size};
}

// Unlike the tokens of `Request::header_has`, these differ by case.
bool offers(const Headers& headers, std::string_view subprotocol) {
  constexpr std::string_view separators = ", \t";
  for (const Header& header : headers) {
    std::string_view rest =
        same_ignoring_case(header.name, "sec-websocket-protocol") ? header.value : "";
    while (!rest.empty()) {
      const std::string_view token = rest.substr(0, rest.find_first_of(separators));
      if (!token.empty() && token == subprotocol) {
        return true;
      }
      rest.remove_prefix(std::min(token.size() + 1, rest.size()));
    }
  }
  return false;
}

/// Returns the key.
std::string_view check_request(const Request& request, const Headers& headers,
                               const WebSocketOptions& options) {
  if (request.method() != "GET" || request.minor_version() < 1 ||
      !request.header_has("Upgrade", "websocket") || !request.header_has("Connection", "upgrade")) {
    throw HTTPError(400, "This needs a WebSocket handshake");
  }
  if (const auto origin = only(headers, "origin");
      origin && !detail::is_origin_allowed(*origin, request.host(), request.is_secure(),
                                           options.allowed_origins)) {
    throw HTTPError(403, "This origin may not connect");
  }
  const auto version = only(headers, "sec-websocket-version");
  if (version && version != "13") {
    throw HTTPError(
        426, {},
        {{"Sec-WebSocket-Version", "13"}, {"Upgrade", "websocket"}, {"Connection", "Upgrade"}});
  }
  const std::string_view key = only(headers, "sec-websocket-key").value_or("");
  if (!version || !is_key(key)) {
    throw HTTPError(400, "Sec-WebSocket-Key or Sec-WebSocket-Version is missing or malformed");
  }
  return key;
}

}  // namespace

bool accept_websocket(Request& request, Response& response,
                      std::shared_ptr<WebSocketHandler> handler, const WebSocketOptions& options,
                      std::source_location where) {
  if (!handler || detail::WebSocketEngine::of(*handler) != nullptr) {
    throw std::invalid_argument("accept_websocket: the handler is null, or has a connection");
  }
  check_options(options);
  const Headers headers = request.headers();
  response.header("Sec-WebSocket-Accept", answer_to(check_request(request, headers, options)));
  std::string_view subprotocol;
  if (const auto chosen = std::ranges::find_if(
          options.subprotocols, [&](const std::string& name) { return offers(headers, name); });
      chosen != options.subprotocols.end()) {
    subprotocol = *chosen;
    response.header("Sec-WebSocket-Protocol", subprotocol);
  }
  return response.upgrade(
      "websocket",
      std::make_unique<detail::WebSocketEngine>(std::move(handler), options, subprotocol), where);
}

}  // namespace ioloop::net
