// How a connection ends.

#include "stream/connection.hpp"

namespace ioloop::net::detail {
namespace {

constexpr std::size_t discard_size = std::size_t{64} << 10;

}  // namespace

void Connection::shutdown() {
  shutting_ = true;
  push_output();
  wake();
}

[[gnu::noinline]] void Connection::close(std::error_code why) noexcept {
  if (!closed_) {
    record(why);
    closed_ = shutting_ = true;
    push_output();
    wake();
  }
}

[[gnu::noinline]] void Connection::abort(Unsent unsent) noexcept {
  if (unsent == Unsent::deliver) {
    resets_at_end_ = true;
    close();
  } else {
    closed_ = shutting_ = true;
    finish(true);
    wake();
  }
}

bool Connection::finish_now(std::error_code why) noexcept {
  if (finished_) {
    return false;
  }
  const bool only_lingering =
      closed_ && shut_ && !resets_at_end_ && (kind() != Kind::tcp || undelivered() <= 1);  // FIN
  if (!only_lingering) {
    record(why);
  }
  closed_ = shutting_ = true;
  finish(!only_lingering);
  return !only_lingering;
}

void Connection::shut_output() {
  if (tls_ && !resets_at_end_) {
    tls_->notify_close();
    if (const std::error_code error = tls_->flush()) {
      // A peer that has sent its own close_notify need not wait for ours.
      fail_output(ended_cleanly_ ? std::error_code() : error);
    }
  }
  shut_ = !has_output() && !output_failed_;
  if (shut_ && !resets_at_end_ && !exhausted()) {
    end_output();
  }
}

bool Connection::advance_ending() {
  if (handshaking_) {
    if (closed_ && output_.empty()) {
      finish(false);
    }
    return finished_;
  }
  if (shutting_ && !shut_ && !output_failed_ && output_.empty() && !tls_awaits_peer()) {
    shut_output();
  }
  if (resets_at_end_ && shut_ && !output_failed_) {
    if (kind() != Kind::tcp || undelivered() == 0) {
      finish(true);
    }
  } else if (shut_) {
    if (exhausted() || (tls_ && tls_->peer_has_closed()) || (closed_ && kind() == Kind::pipes)) {
      finish(false);
    }
  } else if ((output_failed_ || (hung_up() && !has_output())) && (closed_ || input_ended_)) {
    finish(false);
  }
  return finished_;
}

void Connection::discard_input() {
  const Transfer got = read(streams().spare_input.prepare(discard_size));
  if (got.bytes > 0) {
    rare().heard_while_closing = true;
  }
  if (got.error && got.error != asio::error::eof) {
    fail_output(got.error);
  }
}

void Connection::finish(bool reset) noexcept {
  if (finished_) {
    return;
  }
  if (has_output() || handshaking_) {
    output_failed_ = true;
    record(Error::stream_closed);
  }
  finished_ = input_ended_ = true;
  handshaking_ = congested_ = false;
  drop_output();
  Wire::close(reset);
  if (rare_) {
    loop().remove_timeout(rare_->deadline);
    loop().remove_timeout(rare_->patrol);
  }
  --group_->open;
  streams().counters.connections.subtract();
  if (group_->server != nullptr) {
    group_->server->on_finish();
  }
  wake();
  --holds_;  // Never the last: the turn that is under way or asked for has one.
}

bool Connection::explains(std::error_code code) const noexcept {
  return code &&
         (code == error_ || (code == asio::error::eof && ended_cleanly_) ||
          (wait_failed_ && (code == asio::error::timed_out || code == Error::stream_closed)));
}

}  // namespace ioloop::net::detail
