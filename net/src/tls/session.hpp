#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include <ioloop/net/tls_context.hpp>

#include "stream/buffer.hpp"
#include "stream/wire.hpp"
#include "tls/ciphertext.hpp"

struct ssl_st;

namespace ioloop::net::detail {

class TLSConfiguration;

/// TLS over a `Wire`. Nothing here blocks: a call does what the wire allows, and is made again when
/// the wire is ready. After an error from `handshake` or `read`, only `flush` is called, for the
/// alert.
class TLSSession {
 public:
  /// `received` is ciphertext that has been read already, and `unsent` is clear text to go out
  /// first. Both are moved from only on success. The spares are the loop's, for ciphertext: they
  /// outlive every call but the destructor. Throws std::system_error, also for a verifying client
  /// with no `server_name`.
  TLSSession(const TLSContext& context, const std::string& server_name, Wire& wire,
             Buffer& received, Buffer& unsent, Buffer& spare_input, Buffer& spare_output);
  TLSSession(const TLSSession&) = delete;
  TLSSession& operator=(const TLSSession&) = delete;
  ~TLSSession();

  /// Goes on with the handshake, reading the wire at most once. No error does not mean done.
  [[nodiscard]] std::error_code handshake();
  [[nodiscard]] bool established() const noexcept;

  /// Whether `read` or `handshake` might get further without a new event from the wire.
  [[nodiscard]] bool can_read() const noexcept;

  /// Whether OpenSSL holds no part of a record.
  [[nodiscard]] bool is_between_records() const noexcept;

  /// Decrypts into `buffer`, reading the wire at most once. Bytes and an error may come together.
  /// The error is `asio::error::eof` for close_notify, and `Error::truncated` for an end without.
  [[nodiscard]] Transfer read(std::span<char> buffer);

  /// Whether `read` has stopped between two records of one message, such as a long ticket. OpenSSL
  /// then writes nothing, so `write` and `notify_close` must wait for `finish_message`.
  [[nodiscard]] bool in_message() const noexcept { return in_message_; }
  /// Goes on with that message, reading the wire at most once. No error does not mean done.
  [[nodiscard]] std::error_code finish_message();

  /// Encrypts and sends from the start of `data`, and gives the number of its bytes whose
  /// ciphertext the kernel now has whole. More may have been encrypted, so the next call's `data`
  /// must go on from there. It returns short only when the wire is full or has failed.
  [[nodiscard]] Transfer write(std::string_view data);

  /// Whether its close_notify has been read, after which it sends nothing.
  [[nodiscard]] bool peer_has_closed() const noexcept;

  /// Queues close_notify, once. Reading goes on.
  void notify_close();

  /// Whether ciphertext is waiting for the wire.
  [[nodiscard]] bool has_output() const noexcept;
  /// Sends what it can of that.
  [[nodiscard]] std::error_code flush();

  [[nodiscard]] TLSInfo info() const;

 private:
  struct Free {
    void operator()(ssl_st* ssl) const noexcept;
  };

  [[nodiscard]] bool has_input() const noexcept;
  [[nodiscard]] std::error_code negotiate();
  [[nodiscard]] std::error_code decrypt(std::span<char> buffer, std::size_t& filled);
  [[nodiscard]] std::error_code encrypt(std::string_view data);
  [[nodiscard]] std::error_code send_replies(std::size_t size);
  [[nodiscard]] std::error_code outcome(int result);
  [[nodiscard]] std::error_code end_reading(std::error_code error, std::size_t output_before);
  void release_buffers() noexcept;

  std::shared_ptr<const TLSConfiguration> configuration_;
  Ciphertext ciphertext_;
  std::unique_ptr<ssl_st, Free> ssl_;
  /// Plaintext that has been encrypted, and that `write` has not counted yet.
  std::size_t uncounted_ = 0;
  /// Output that reads have caused since the wire last took all there was.
  std::size_t replies_ = 0;
  /// Whether OpenSSL can go on with no more input: to say hello, or with the rest of a record.
  bool primed_ = false;
  bool established_ = false;
  bool may_notify_ = false;
  bool in_message_ = false;
};

}  // namespace ioloop::net::detail
