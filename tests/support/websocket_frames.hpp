// WebSocket frames, written apart from the library's own code.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace test::ws {

// First bytes of frames.
inline constexpr int more = 0x00;
inline constexpr int first_text = 0x01;
inline constexpr int first_binary = 0x02;
inline constexpr int last = 0x80;
inline constexpr int text = 0x81;
inline constexpr int binary = 0x82;
inline constexpr int bye = 0x88;
inline constexpr int ping = 0x89;
inline constexpr int pong = 0x8A;

inline constexpr std::string_view key = "\x37\xfa\x21\x3d";

inline std::string big_endian(std::uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) {
    bytes += static_cast<char>(value >> (8 * size));
  }
  return bytes;
}

inline std::string server_header(int first, std::uint64_t length) {
  const std::string bytes(1, static_cast<char>(first));
  if (length < 126) {
    return bytes + static_cast<char>(length);
  }
  return length < 0x10000 ? bytes + '\x7E' + big_endian(length, 2)
                          : bytes + '\x7F' + big_endian(length, 8);
}

/// A client's, as are the frames below.
inline std::string header(int first, std::uint64_t length, std::string_view mask = key) {
  std::string bytes = server_header(first, length);
  bytes[1] |= '\x80';
  return bytes += mask;
}

inline std::string frame(int first, std::string payload = {}, std::string_view mask = key) {
  for (std::size_t i = 0; i < payload.size(); ++i) {
    payload[i] = static_cast<char>(payload[i] ^ mask[i % 4]);
  }
  return header(first, payload.size(), mask) + payload;
}

inline std::string close_frame(unsigned code, const std::string& reason = {}) {
  return frame(bye, big_endian(code, 2) + reason);
}

}  // namespace test::ws
