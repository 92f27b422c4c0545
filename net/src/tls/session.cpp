#include "tls/session.hpp"

#include <algorithm>
#include <utility>

#include <asio/error.hpp>

#include "tls/configuration.hpp"
#include "tls/context.hpp"
#include "tls/errors.hpp"
#include "tls/info.hpp"
#include "tls/names.hpp"

namespace ioloop::net::detail {
namespace {

// Some hundreds of alerts or key updates. An honest peer waits for the answer to one.
constexpr std::size_t most_unread_replies = std::size_t{16} << 10;

}  // namespace

void TLSSession::Free::operator()(SSL* ssl) const noexcept { SSL_free(ssl); }

TLSSession::TLSSession(const TLSContext& context, const std::string& server_name, Wire& wire,
                       Buffer& received, Buffer& unsent, Buffer& spare_input, Buffer& spare_output)
    : configuration_(context.state_->current()),
      ciphertext_(wire, spare_input, spare_output),
      ssl_(checked(SSL_new(configuration_->native()))) {
  BIO* bio = ciphertext_.make_bio();
  SSL_set_bio(ssl_.get(), bio, bio);
  if (context.is_server()) {
    SSL_set_accept_state(ssl_.get());
  } else {
    expect_server(ssl_.get(), server_name);
    SSL_set_connect_state(ssl_.get());
    primed_ = true;
  }
  ciphertext_.start_with(std::move(received), std::move(unsent));
}

TLSSession::~TLSSession() = default;

bool TLSSession::established() const noexcept { return established_; }

bool TLSSession::can_read() const noexcept { return has_input() || ciphertext_.wire().can_read(); }

bool TLSSession::has_output() const noexcept { return ciphertext_.output_size() > 0; }

bool TLSSession::is_between_records() const noexcept {
  return SSL_has_pending(ssl_.get()) == 0 &&
         std::string_view(SSL_rstate_string(ssl_.get())) == "RH";
}

// OpenSSL sets the flag for a fatal alert too, which is as final.
bool TLSSession::peer_has_closed() const noexcept {
  return (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
}

TLSInfo TLSSession::info() const { return describe(ssl_.get()); }

// OpenSSL does not read ahead, so it holds at most one record. It takes in a part of one too, and
// that leaves nothing here to be mistaken for work.
bool TLSSession::has_input() const noexcept { return primed_ || ciphertext_.has_input(); }

std::error_code TLSSession::handshake() {
  std::error_code error = negotiate();
  if (!error && !established_) {
    error = ciphertext_.receive();
    if (!error) {
      error = negotiate();
    }
  }
  ciphertext_.release_input();
  const std::error_code send_error = flush();
  // A peer may send its data and leave without the last flight, and that data is still good.
  return error || established_ ? error : send_error;
}

std::error_code TLSSession::negotiate() {
  // The first call allocates tens of kilobytes, which a silent client should not cost.
  if (established_ || !has_input()) {
    return {};
  }
  primed_ = false;
  forget_errors();
  if (const int result = SSL_do_handshake(ssl_.get()); result != 1) {
    const std::error_code error = outcome(result);
    return error == asio::error::eof ? make_error_code(TLSFault::closed_in_handshake) : error;
  }
  // If the system's policy allows anonymous ciphers, OpenSSL skips verification for them.
  if (SSL_get_verify_mode(ssl_.get()) != SSL_VERIFY_NONE &&
      SSL_get0_peer_certificate(ssl_.get()) == nullptr) {
    return make_error_code(TLSFault::anonymous_peer);
  }
  established_ = true;
  may_notify_ = true;
  forget_errors();
  release_buffers();
  return {};
}

Transfer TLSSession::read(std::span<char> buffer) {
  const std::size_t output_before = ciphertext_.output_size();
  Transfer done;
  if (has_input()) {
    done.error = decrypt(buffer, done.bytes);
  }
  if (!done.error && done.bytes < buffer.size() && !has_input()) {
    done.error = ciphertext_.receive();
    if (!done.error && has_input()) {
      done.error = decrypt(buffer, done.bytes);
    }
  }
  done.error = end_reading(done.error, output_before);
  return done;
}

std::error_code TLSSession::finish_message() {
  const std::size_t output_before = ciphertext_.output_size();
  std::error_code error = has_input() ? std::error_code() : ciphertext_.receive();
  if (!error && has_input()) {
    forget_errors();
    if (const int result = SSL_do_handshake(ssl_.get()); result != 1) {
      error = outcome(result);
    }
  }
  return end_reading(error, output_before);
}

std::error_code TLSSession::end_reading(std::error_code error, std::size_t output_before) {
  ciphertext_.release_input();
  release_buffers();
  if (!error && ciphertext_.output_size() > output_before) [[unlikely]] {
    error = send_replies(ciphertext_.output_size() - output_before);
  }
  in_message_ = !error && may_notify_ && SSL_in_init(ssl_.get()) == 1;
  return error;
}

std::error_code TLSSession::decrypt(std::span<char> buffer, std::size_t& filled) {
  forget_errors();
  while (filled < buffer.size() && has_input()) {
    std::size_t count = 0;
    if (SSL_read_ex(ssl_.get(), &buffer[filled], buffer.size() - filled, &count) != 1) {
      primed_ = false;
      return outcome(0);
    }
    filled += count;
    primed_ = filled == buffer.size() && SSL_pending(ssl_.get()) > 0;
  }
  return {};
}

std::error_code TLSSession::send_replies(std::size_t size) {
  replies_ += size;
  // A failure to send is kept for the next write. It does not spoil the input.
  const bool failed = static_cast<bool>(flush());
  return !failed && replies_ > most_unread_replies ? make_error_code(TLSFault::unread_replies)
                                                   : std::error_code();
}

Transfer TLSSession::write(std::string_view data) {
  Transfer done{.error = ciphertext_.send_error()};
  while (!done.error) {
    done.error = flush();
    if (done.error || has_output()) {
      break;
    }
    const std::size_t sent = std::min(uncounted_, data.size() - done.bytes);
    uncounted_ -= sent;
    done.bytes += sent;
    if (done.bytes == data.size() || !ciphertext_.wire().can_write()) {
      break;
    }
    done.error = encrypt(data.substr(done.bytes, Ciphertext::batch));
  }
  return done;
}

std::error_code TLSSession::encrypt(std::string_view data) {
  forget_errors();
  if (SSL_write_ex(ssl_.get(), data.data(), data.size(), &uncounted_) == 1) {
    return {};
  }
  uncounted_ = 0;
  const std::error_code error = outcome(0);
  return error ? error : make_error_code(TLSFault::unfinished_message);
}

void TLSSession::notify_close() {
  if (std::exchange(may_notify_, false)) {
    // The first call only writes. If it fails, the peer rightly sees truncation.
    SSL_shutdown(ssl_.get());
    forget_errors();
    release_buffers();
  }
}

std::error_code TLSSession::flush() {
  const std::error_code error = ciphertext_.send();
  if (!has_output()) {
    replies_ = 0;
  }
  return error;
}

/// For a call that has not succeeded. No error means that it has used up the input, or has dealt
/// with one of the protocol's own messages.
std::error_code TLSSession::outcome(int result) {
  const int kind = SSL_get_error(ssl_.get(), result);
  if (kind == SSL_ERROR_WANT_READ) {
    return {};
  }
  if (kind == SSL_ERROR_ZERO_RETURN) {
    return asio::error::eof;
  }
  may_notify_ = false;
  return take_error(ssl_.get());
}

/// SSL_MODE_RELEASE_BUFFERS overlooks those that handshake messages and alerts have used.
void TLSSession::release_buffers() noexcept {
  // Before 3.0.14, SSL_free_buffers does not notice a record that is partly read.
  if (is_between_records()) {
    SSL_free_buffers(ssl_.get());
  }
}

}  // namespace ioloop::net::detail
