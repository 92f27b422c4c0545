#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <ioloop/net/protocol.hpp>

#include "stream/buffer.hpp"
#include "stream/group.hpp"
#include "stream/peer.hpp"
#include "stream/wire.hpp"
#include "tls/session.hpp"

namespace ioloop::net::detail {

/// What an IOStream refers to. It lasts until the handle has gone and the descriptor is closed.
///
/// User code is called only from `serve`, which the loop itself calls. Every other member changes
/// state and, unless `serve` is under way, asks for it on the next turn. A server may have a great
/// many of these, so each member has to earn its bytes.
class Connection final : public Wire, public Link<Connection> {
 public:
  /// Keeps a connection's memory, not its descriptor.
  class Hold {
   public:
    explicit Hold(Connection& connection) noexcept : connection_(&connection) {
      ++connection.holds_;
    }
    Hold(Hold&& other) noexcept : connection_(std::exchange(other.connection_, nullptr)) {}
    Hold& operator=(Hold&&) = delete;
    ~Hold() {
      if (connection_ != nullptr) {
        connection_->drop_hold();
      }
    }

    Connection* operator->() const noexcept { return connection_; }

   private:
    Connection* connection_;
  };

  // Life and turns: connection.cpp

  /// The descriptors are ready for use: non-blocking, with their options set.
  [[nodiscard]] static IOStream open(std::shared_ptr<Group> group, Kind kind, const Peer& peer,
                                     std::source_location place, FileDescriptor input,
                                     FileDescriptor output = {});
  ~Connection() override;

  /// The handle has gone.
  void release() noexcept;
  void on_loop_end() noexcept;

  void set_deadline(TimePoint deadline);
  [[nodiscard]] bool expired() const noexcept { return expired_; }

  /// False if another is reading.
  [[nodiscard]] bool attach_reader(StreamWait& wait);
  void attach_writer(StreamWait& wait);
  void attach_close_waiter(StreamWait& wait);
  void detach(const StreamWait& wait) noexcept;
  void note_failed_wait() noexcept { wait_failed_ = true; }

  void attach(std::unique_ptr<Protocol> protocol, IOStream self, std::source_location place);
  void replace_protocol(std::unique_ptr<Protocol> next, std::source_location place);
  void on_drain() noexcept;
  [[nodiscard]] bool is_being_read() const noexcept { return reader_ != nullptr || protocol_; }

  [[nodiscard]] IOLoop& loop() const noexcept override { return *streams().loop; }
  [[nodiscard]] Streams& streams() const noexcept { return *group_->streams; }
  [[nodiscard]] const Group& group() const noexcept { return *group_; }
  [[nodiscard]] const StreamOptions& options() const noexcept { return group_->options; }
  [[nodiscard]] const Peer& peer() const noexcept { return peer_; }

  // Input: input.cpp

  [[nodiscard]] std::string_view input() const noexcept { return input_.view(); }
  /// The same, and the bytes stay in place until the next read.
  [[nodiscard]] std::string_view peek() noexcept {
    pinned_ = !protocol_;
    return input();
  }
  void consume(std::size_t count);
  /// The same, with no checks.
  void consume_for_read(std::size_t count) noexcept {
    input_.consume(count);
    if (!pinned_) {
      wake();  // To give the memory back.
    }
  }

  void set_paused(bool paused);
  void hold_reads_while_congested(bool hold);
  /// Ends this turn, and offers the protocol its input again in the next.
  void continue_next_turn() noexcept;
  [[nodiscard]] bool reads_held() const noexcept {
    return ((holds_reads_ && congested_) || is_crowded()) && !closed_;
  }
  /// Each task that is running for it has a hold. With many, it is given no input to start more.
  [[nodiscard]] bool is_crowded() const noexcept { return holds_ > most_holds; }
  void on_task_end() noexcept;

  /// Why no more input will come, once that is so.
  [[nodiscard]] std::error_code end_of_input() const noexcept;

  // Output: output.cpp

  /// Why `size` more bytes cannot be queued, if they cannot.
  [[nodiscard]] std::error_code refusal(std::size_t size) noexcept;
  void send(std::string_view data);
  /// `data` was not refused. Without `now`, a little is left to go with what follows.
  void enqueue(std::string_view data, bool now);

  [[nodiscard]] std::size_t queued() const noexcept { return output_.size(); }
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
  /// A figure that changes as the peer takes output.
  [[nodiscard]] std::uint64_t delivered() const noexcept { return sent_ - undelivered(); }
  [[nodiscard]] bool congested() const noexcept { return congested_; }
  [[nodiscard]] bool output_failed() const noexcept { return output_failed_; }

  // TLS: handshake.cpp

  [[nodiscard]] std::error_code start_tls(const TLSContext& context, const std::string& name);
  [[nodiscard]] const TLSSession* tls() const noexcept {
    return tls_ && tls_->established() ? tls_.get() : nullptr;
  }

  [[nodiscard]] bool is_tls() const noexcept { return tls_ != nullptr; }

  // Endings: endings.cpp and patrol.cpp

  void shutdown();
  /// `why` becomes the stream's error, if it has none.
  void close(std::error_code why = {}) noexcept;
  void abort(Unsent unsent) noexcept;
  /// While the output is unfinished, a `close` from anywhere acts as `abort(Unsent::deliver)`.
  void set_unfinished(bool unfinished) noexcept {
    resets_at_end_ = closed_ ? resets_at_end_ : unfinished;
  }
  /// Closes the descriptor now. True if that cut the connection short.
  bool finish_now(std::error_code why) noexcept;

  [[nodiscard]] bool closed() const noexcept { return closed_ || output_failed_ || finished_; }
  /// What `wait_closed` waits for.
  [[nodiscard]] bool is_over() const noexcept {
    return finished_ || (!closed_ && (output_failed_ || hung_up()));
  }
  [[nodiscard]] std::error_code error() const noexcept { return error_; }

  /// Whether `code` only says how this stream has ended.
  [[nodiscard]] bool explains(std::error_code code) const noexcept;

 private:
  /// What most connections never need.
  struct Rare {
    Timeout deadline;
    List<StreamWait> close_waiters;
    Timeout patrol;
    TimePoint give_up = TimePoint::max();
    TimePoint last_progress;
    std::uint64_t progress = 0;
    int lingered = 0;
    bool heard_while_closing = false;
  };

  /// Against the budget of a turn, where a completion costs one.
  static constexpr int cost_of_a_system_call = 4;
  static constexpr int most_holds = 64;

  Connection(std::shared_ptr<Group> group, const Peer& peer, std::source_location place) noexcept;
  void drop_hold() noexcept {
    if (--holds_ == 0) {
      delete this;
    }
  }
  [[nodiscard]] Rare& rare();
  void on_deadline();
  void orphan_waits() noexcept;
  void leave_to_parent() noexcept;

  void on_ready() override { serve(); }
  void wake() noexcept {
    if (!serving_ && !scheduled_) {
      schedule();
    }
  }
  void schedule() noexcept;
  void serve();
  [[nodiscard]] bool work_until_done();
  [[nodiscard]] bool call_protocol();
  [[nodiscard]] bool give_protocol_input();
  void return_buffers() noexcept;

  [[nodiscard]] bool ends_if_nothing_comes() const noexcept;
  [[nodiscard]] bool can_receive() const noexcept { return tls_ ? tls_->can_read() : can_read(); }
  [[nodiscard]] bool should_receive() noexcept;
  void receive() noexcept;
  [[nodiscard]] Transfer read_into_buffer();
  void end_input(std::error_code why) noexcept;

  void send_otherwise(std::string_view data);
  void append_output(std::string_view data);
  void drop_output() noexcept;
  /// Whether anything has changed.
  bool push_output() noexcept;
  [[nodiscard]] std::size_t transmit(std::string_view extra);
  [[nodiscard]] bool has_output() const noexcept {
    return !output_.empty() || (tls_ && !shut_ && tls_->has_output());
  }
  void note_level() noexcept;
  void fail_output(std::error_code why) noexcept;

  /// Whether output must wait for the peer to go on with a handshake, or with a later message.
  [[nodiscard]] bool tls_awaits_peer() const noexcept {
    return tls_ && (handshaking_ || (tls_->in_message() && !finished_));
  }
  void advance_tls();
  void shake_hands();
  void fail_tls(std::error_code why) noexcept;

  void record(std::error_code why) noexcept { error_ = error_ ? error_ : why; }
  void shut_output();
  [[nodiscard]] bool advance_ending();
  void discard_input();
  void finish(bool reset) noexcept;
  void start_patrol();
  void give_up_after(Delay limit);
  void on_patrol();
  [[nodiscard]] TimePoint next_patrol(TimePoint now) const noexcept;

  std::shared_ptr<Group> group_;
  Buffer input_;
  Buffer output_;
  std::unique_ptr<TLSSession> tls_;
  std::unique_ptr<Protocol> protocol_;
  StreamWait* reader_ = nullptr;
  List<StreamWait> writers_;
  std::unique_ptr<Rare> rare_;
  std::uint64_t sent_ = 0;
  /// The first thing that went wrong.
  std::error_code error_;
  Peer peer_;
  std::uint8_t holds_ = 0;

  bool serving_ : 1 = false;
  bool scheduled_ : 1 = false;
  bool expired_ : 1 = false;
  bool wait_failed_ : 1 = false;
  bool handshaking_ : 1 = false;

  bool pinned_ : 1 = false;
  bool paused_ : 1 = false;
  bool holds_reads_ : 1 = false;
  bool input_ended_ : 1 = false;
  bool ended_cleanly_ : 1 = false;

  bool congested_ : 1 = false;
  bool output_failed_ : 1 = false;

  // The steps of an ending, in order: no more may be sent, no more is wanted, the output is all
  // with the kernel, and the descriptor is closed.
  bool shutting_ : 1 = false;
  bool closed_ : 1 = false;
  bool shut_ : 1 = false;
  bool finished_ : 1 = false;
  bool resets_at_end_ : 1 = false;

  // What the protocol has yet to be told.
  bool tell_open_ : 1 = false;
  bool tell_data_ : 1 = false;
  bool tell_end_ : 1 = false;
  bool tell_writable_ : 1 = false;
  bool tell_deadline_ : 1 = false;
  bool tell_drain_ : 1 = false;
  bool tell_hang_up_ : 1 = false;  // If there is one before this pause ends.
};

}  // namespace ioloop::net::detail
