// How a connection takes up TLS, and loses it.

#include <tuple>

#include "stream/connection.hpp"

namespace ioloop::net::detail {

std::error_code Connection::start_tls(const TLSContext& context, const std::string& name) {
  if (tls_ || is_being_read() || !writers_.empty()) {
    return Error::stream_busy;
  }
  if (closed() || shutting_ || input_ended_) {
    return end_of_input() ? end_of_input() : refusal(1);
  }
  try {
    const std::size_t in_clear = output_.size();
    tls_ = std::make_unique<TLSSession>(context, name, *this, input_, output_,
                                        streams().spare_tls_input, streams().spare_tls_output);
    streams().counters.queued_bytes.subtract(in_clear);
    handshaking_ = true;
    note_level();
    give_up_after(options().handshake_timeout);
    shake_hands();
  } catch (const std::system_error& error) {
    consume_for_read(input_.size());  // It must not pass for protected.
    close(error.code());
  } catch (const std::bad_alloc&) {
    finish_now(system_code(ENOMEM));
  }
  return {};
}

void Connection::advance_tls() {
  if (handshaking_) {
    shake_hands();
  } else if (const std::error_code error = tls_->finish_message()) {
    end_input(error);
  }
}

void Connection::shake_hands() {
  if (const std::error_code error = tls_->handshake()) {
    fail_tls(error == asio::error::eof ? Error::truncated : error);
  } else if (tls_->established()) {
    handshaking_ = false;
    rare_->give_up = closed_ ? options().close_timeout.after(loop().time()) : TimePoint::max();
  }
}

// The close is graceful, since a reset could overtake the alert that tells the peer why.
void Connection::fail_tls(std::error_code why) noexcept {
  handshaking_ = false;
  std::ignore = tls_->flush();
  fail_output(why);
  end_output();
  shut_ = input_ended_ = true;
  if (rare_) {
    rare_->give_up = TimePoint::max();
  }
  close();
}

}  // namespace ioloop::net::detail
