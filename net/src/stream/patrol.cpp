// The timer that keeps a peer from putting off a write, a handshake or a close.

#include <algorithm>
#include <chrono>

#include "stream/connection.hpp"

namespace ioloop::net::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration patrol_period = 1s;
// No event says that the peer has acknowledged everything, and a reset waits for that.
constexpr Duration period_before_reset = 50ms;

// To close with input unread sends a reset, which can destroy output at the peer. So once all is
// delivered, input is discarded until the peer closes, is silent for a patrol, or has had this
// many.
constexpr int longest_linger = 5;

}  // namespace

void Connection::start_patrol() {
  Rare& state = rare();
  if (closed_ && state.give_up == TimePoint::max()) {
    give_up_after(options().close_timeout);
  } else if (state.patrol == Timeout()) {
    give_up_after(Duration::max());
  }
}

void Connection::give_up_after(Delay limit) {
  Rare& state = rare();
  const TimePoint now = loop().time();
  // One short of the end of time, which stands for "not set".
  const TimePoint latest = TimePoint::max() - Duration(closed_ ? 1 : 0);
  state.give_up = std::min({state.give_up, limit.after(now), latest});
  if (!loop().reset_timeout(state.patrol, next_patrol(now))) {
    state.last_progress = now;
    state.patrol = loop().call_at(next_patrol(now), [this] { on_patrol(); }, where);
  }
}

TimePoint Connection::next_patrol(TimePoint now) const noexcept {
  const Duration period = resets_at_end_ ? period_before_reset : patrol_period;
  return std::min(now + std::min(period, options().write_timeout.value() / 4), rare_->give_up);
}

void Connection::on_patrol() {
  Rare& state = *rare_;
  const TimePoint now = loop().time();
  // The kernel announces room only in large steps, so a slow reader shows only in its queue.
  const std::size_t in_kernel = undelivered();
  const bool owes_close_notify = !shut_ && !handshaking_ && tls_awaits_peer();
  const bool owed =
      has_output() || (closed_ && (owes_close_notify || (kind() == Kind::tcp && in_kernel > 0)));
  if (const std::uint64_t progress = sent_ - in_kernel; !owed || progress != state.progress) {
    state.progress = progress;
    state.last_progress = now;
  }
  const bool out_of_time = now >= state.give_up;
  if (handshaking_ && out_of_time) {
    finish_now(asio::error::timed_out);
  } else if (owed && (out_of_time || now >= options().write_timeout.after(state.last_progress))) {
    record(Error::write_stalled);
    closed_ = shutting_ = true;
    finish(true);
  } else if (closed_ && shut_ && !owed) {
    if (!state.heard_while_closing || ++state.lingered >= longest_linger || out_of_time ||
        resets_at_end_) {
      finish(resets_at_end_);
    }
    state.heard_while_closing = false;
  }
  if (!finished_ && (owed || closed_ || handshaking_)) {
    loop().reset_timeout(state.patrol, next_patrol(now));
  } else {
    state.patrol = {};
  }
}

}  // namespace ioloop::net::detail
