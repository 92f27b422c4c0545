// A connection's reading side.

#include <algorithm>
#include <stdexcept>

#include "stream/connection.hpp"

namespace ioloop::net::detail {
namespace {

// A smaller destination is served from the buffer, which saves system calls.
constexpr std::size_t least_direct_read = std::size_t{16} << 10;

// Memory is set aside for no more than this at once, whatever length the peer has announced.
constexpr std::size_t longest_read = std::size_t{256} << 10;

}  // namespace

void Connection::consume(std::size_t count) {
  if (reader_ != nullptr) {
    throw std::logic_error("IOStream::consume: a read is pending");
  }
  if (count > input_.size()) {
    throw std::logic_error("IOStream::consume: that is more than is buffered");
  }
  consume_for_read(count);
}

void Connection::set_paused(bool paused) {
  tell_data_ = tell_data_ || !paused;
  tell_hang_up_ = paused && (tell_hang_up_ || !paused_);
  paused_ = paused;
  wake();
}

void Connection::hold_reads_while_congested(bool hold) {
  holds_reads_ = hold;
  if (congested_) {
    wake();
  }
}

void Connection::on_task_end() noexcept {
  // A turn has a hold while it is asked for, and another while it runs.
  if (holds_ + 2 > most_holds) {
    tell_data_ = true;
    wake();
  }
}

void Connection::continue_next_turn() noexcept {
  tell_data_ = true;
  streams().budget = 0;
}

std::error_code Connection::end_of_input() const noexcept {
  if (!input_ended_ && !closed_) {
    return {};
  }
  if (ended_cleanly_) {
    return asio::error::eof;
  }
  return error_ ? error_ : Error::stream_closed;
}

bool Connection::ends_if_nothing_comes() const noexcept {
  return group_->ends_idle && input_.empty() && (!tls_ || tls_->is_between_records());
}

// For when no wait is due, so that a reader which is still there wants more.
bool Connection::should_receive() noexcept {
  if (tls_awaits_peer()) [[unlikely]] {
    return tls_->can_read();
  }
  if (closed_) [[unlikely]] {
    return can_read() && !exhausted();
  }
  // A reader that has finished stays for as long as its strand keeps it waiting.
  const bool wanted = reader_ != nullptr ? !reader_->finishing() : protocol_ && !paused_;
  if (input_ended_ || reads_held() || !wanted) {
    return false;
  }
  if (ends_if_nothing_comes()) [[unlikely]] {
    expect_input();
  }
  return can_receive();
}

void Connection::receive() noexcept {
  try {
    if (tls_awaits_peer()) [[unlikely]] {
      advance_tls();
    } else if (closed_) [[unlikely]] {
      discard_input();
    } else if (const Transfer got = read_into_buffer(); got.error) {
      end_input(got.error);
    } else if (got.bytes == 0 && ends_if_nothing_comes() && !can_receive()) {
      input_ended_ = ended_cleanly_ = tell_end_ = true;
    }
  } catch (const std::bad_alloc&) {
    finish_now(system_code(ENOMEM));
  }
}

Transfer Connection::read_into_buffer() {
  const auto read_to = [this](std::span<char> room) {
    return tls_ ? tls_->read(room) : read(room);
  };
  std::size_t size = std::min({options().read_watermark, options().max_read_buffer, longest_read});
  if (reader_ != nullptr) {
    if (const std::span<char> direct = reader_->destination();
        direct.size() >= least_direct_read && input_.empty()) {
      const Transfer got = read_to(direct.first(std::min(direct.size(), longest_read)));
      reader_->on_direct_read(got.bytes);
      return got;
    }
    const std::size_t missing = reader_->wanted() - std::min(reader_->wanted(), input_.size());
    size = std::max(size, std::min(missing, longest_read));
  }
  input_.borrow(streams().spare_input);
  const Transfer got = read_to(input_.prepare(size));
  input_.commit(got.bytes);
  tell_data_ = tell_data_ || got.bytes > 0;
  return got;
}

void Connection::end_input(std::error_code why) noexcept {
  input_ended_ = tell_end_ = true;
  if (why == asio::error::eof) {
    // The kernel tells of a reset once, perhaps to a write, and reads then look like a clean end.
    // It says EPIPE instead if the peer had finished sending.
    ended_cleanly_ = tls_ || !error_ || error_ == asio::error::broken_pipe;
  } else if (why == Error::truncated) {
    record(why);
  } else if (why.category() == asio::error::get_system_category()) {
    fail_output(why);
  } else {
    fail_tls(why);
  }
}

}  // namespace ioloop::net::detail
