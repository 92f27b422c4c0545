// A connection's writing side.

#include <algorithm>

#include "stream/connection.hpp"

namespace ioloop::net::detail {
namespace {

// Output is gathered up to this size before it goes to the kernel.
constexpr std::size_t gather_limit = std::size_t{64} << 10;
// With nothing queued, to copy this much would cost more than another system call might.
constexpr std::size_t least_direct_write = std::size_t{16} << 10;

}  // namespace

std::error_code Connection::refusal(std::size_t size) noexcept {
  if (closed() && !shutting_ && size > 0) [[unlikely]] {
    record(asio::error::broken_pipe);
  }
  if (error_ && closed()) [[unlikely]] {
    // What was queued before a limit closed the stream may still be waited for.
    return size > 0 || output_failed_ ? error_ : std::error_code();
  }
  if (shutting_ && size > 0) [[unlikely]] {
    return Error::stream_closed;
  }
  if (size > options().max_write_buffer - output_.size()) [[unlikely]] {
    return Error::write_limit;
  }
  return {};
}

void Connection::send(std::string_view data) {
  // One more part of a batch of replies.
  if (serving_ && !shutting_ && !closed()) [[likely]] {
    if (!output_.has_memory()) {
      output_.borrow(streams().spare_output);
    }
    if (output_.try_append(data, std::min(least_direct_write, options().write_high_watermark))) {
      streams().counters.queued_bytes.add(data.size());
      wait_failed_ = false;
      return;
    }
  }
  send_otherwise(data);
}

[[gnu::noinline]] void Connection::send_otherwise(std::string_view data) {
  if (const std::error_code refused = refusal(data.size()); !refused) [[likely]] {
    enqueue(data, false);
  } else if (refused != error_) {
    throw std::system_error(refused, "IOStream::send");
  }
}

void Connection::enqueue(std::string_view data, bool now) {
  wait_failed_ = false;
  const std::size_t total = output_.size() + data.size();
  now = now || total >= std::min(gather_limit, options().write_high_watermark) ||
        (data.size() >= least_direct_write && output_.empty());
  try {
    if (now && total > 0 && can_write() && !tls_awaits_peer()) {
      if (tls_ && !output_.empty()) {
        append_output(std::exchange(data, {}));  // So that they share records.
      }
      data.remove_prefix(transmit(data));
      streams().budget = std::max(streams().budget - cost_of_a_system_call, 0);
    }
    if (!data.empty() && !output_failed_) {
      append_output(data);
    }
  } catch (const std::bad_alloc&) {
    finish_now(system_code(ENOMEM));
  }
  note_level();
  wake();
}

void Connection::append_output(std::string_view data) {
  if (serving_) {
    output_.borrow(streams().spare_output);
  }
  output_.append(data);
  streams().counters.queued_bytes.add(data.size());
}

void Connection::drop_output() noexcept {
  streams().counters.queued_bytes.subtract(output_.size());
  output_.release();
}

// Writes the queue and then `extra`, and returns how much of that went.
std::size_t Connection::transmit(std::string_view extra) {
  const std::string_view queue = output_.view();
  const Transfer done = tls_ ? tls_->write(queue.empty() ? extra : queue) : write(queue, extra);
  sent_ += done.bytes;
  const std::size_t of_queue = std::min(done.bytes, queue.size());
  output_.consume(of_queue);
  streams().counters.queued_bytes.subtract(of_queue);
  if (done.error) {
    fail_output(done.error);
  }
  return done.bytes - of_queue;
}

bool Connection::push_output() noexcept {
  if (finished_) {
    return false;
  }
  try {
    bool changed = false;
    if (has_output() && can_write() && !output_failed_) {
      if (!output_.empty() && !tls_awaits_peer()) {
        static_cast<void>(transmit({}));
        changed = true;
      } else if (tls_->has_output()) {
        if (const std::error_code error = tls_->flush()) {
          fail_output(error);
        }
        changed = true;
      }
      note_level();
    }
    if (shutting_ || input_ended_) [[unlikely]] {
      changed = advance_ending() || changed;
    }
    if ((has_output() || closed_) && !finished_) {
      start_patrol();
    }
    return changed;
  } catch (const std::bad_alloc&) {
    finish_now(system_code(ENOMEM));
    return true;
  }
}

void Connection::note_level() noexcept {
  if (!congested_) {
    congested_ = output_.size() >= options().write_high_watermark;
  } else if (output_.size() <= options().write_low_watermark) {
    congested_ = false;
    tell_writable_ = tell_data_ = true;
  }
}

// Input may still be in the kernel, and so the descriptor stays open.
void Connection::fail_output(std::error_code why) noexcept {
  record(why);
  output_failed_ = true;
  drop_output();
  note_level();
  if (handshaking_) {
    finish(false);
  }
}

}  // namespace ioloop::net::detail
