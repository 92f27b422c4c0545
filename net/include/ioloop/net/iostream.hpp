#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <asio/buffer.hpp>
#include <asio/ip/address.hpp>

#include <ioloop/diagnostics/file_descriptor.hpp>
#include <ioloop/io_loop.hpp>
#include <ioloop/net/detail/stream_waits.hpp>
#include <ioloop/net/error.hpp>
#include <ioloop/net/stream_options.hpp>
#include <ioloop/net/tls_context.hpp>

namespace ioloop::net {

/// What `IOStream::abort` does with output that the peer does not have yet.
enum class Unsent : std::uint8_t { discard, deliver };

/// A buffered stream of bytes over TCP, a Unix socket or pipes, plain or under TLS. It is an Asio
/// AsyncReadStream and AsyncWriteStream, and belongs to its loop's thread.
///
/// One read may be pending at a time, and any number of writes. A read that fails, times out or is
/// cancelled takes nothing, and buffered input stays readable after the stream has ended in any
/// way. Past that input a read fails with the reason: `asio::error::eof` only for a clean end.
///
/// Calls on an empty stream, or from another thread, throw std::logic_error.
class IOStream {
  using Request = detail::ReadRequest;

  template <class Kind, class Token, class... Arguments>
  auto initiate(std::source_location where, Token&& token, Arguments... arguments) {
    return detail::initiate<Kind>(&loop(), where, std::forward<Token>(token), connection_,
                                  std::move(arguments)...);
  }

 public:
  using executor_type = Executor;

  /// An empty stream, as one is after a move.
  IOStream() = default;

  /// Takes over a connected stream socket, one end of a pipe, or a terminal, and makes it
  /// non-blocking and close-on-exec. TCP gets TCP_NODELAY and keep-alive probes. Throws
  /// std::system_error if `fd` cannot be polled, as a regular file cannot.
  IOStream(IOLoop& loop, FileDescriptor fd, const StreamOptions& options = {},
           std::source_location where = std::source_location::current());

  /// The same for two pipes, such as a child's standard output and input.
  IOStream(IOLoop& loop, FileDescriptor input, FileDescriptor output,
           const StreamOptions& options = {},
           std::source_location where = std::source_location::current());

  /// For ioloop's own use.
  explicit IOStream(detail::Connection& connection) noexcept : connection_(&connection) {}

  IOStream(IOStream&& other) noexcept : connection_(std::exchange(other.connection_, nullptr)) {}
  IOStream& operator=(IOStream&& other) noexcept;

  /// Cancels pending operations and calls `close`, which the loop then finishes. If an exception is
  /// the cause, and not one from its own last wait, it aborts instead after what was sent, so that
  /// half a message does not pass for a whole one. It may outlive the loop. In a forked child it
  /// only closes the child's descriptor.
  ~IOStream();

  explicit operator bool() const noexcept { return connection_ != nullptr; }

  // Reading

  /// Exactly `count` bytes. Signature: `void(std::error_code, std::string)`.
  template <class Token = UseAwaitable>
  auto read_bytes(std::size_t count, Token&& token = {},
                  std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadStringWait>(where, std::forward<Token>(token),
                                            Request{.at_least = count, .at_most = count});
  }

  /// From one to `max_bytes` bytes, as soon as there are any: Tornado's `partial`.
  /// Signature: `void(std::error_code, std::string)`.
  template <class Token = UseAwaitable>
  auto read_some(std::size_t max_bytes, Token&& token = {},
                 std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadStringWait>(
        where, std::forward<Token>(token),
        Request{.at_least = max_bytes > 0 ? 1U : 0U, .at_most = max_bytes});
  }

  /// Everything up to and including `delimiter`. If that would be more than `max_bytes`, the stream
  /// is closed with `Error::read_limit`. Signature: `void(std::error_code, std::string)`.
  template <class Token = UseAwaitable>
  auto read_until(std::string_view delimiter, std::size_t max_bytes = SIZE_MAX, Token&& token = {},
                  std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadStringWait>(
        where, std::forward<Token>(token),
        Request{.until = Request::Until::delimiter, .at_most = max_bytes}, std::string(delimiter));
  }

  /// All that is left, once the stream has ended cleanly; a reset or truncation is an error.
  /// `max_bytes` is as for `read_until`. Signature: `void(std::error_code, std::string)`.
  template <class Token = UseAwaitable>
  auto read_until_close(std::size_t max_bytes = SIZE_MAX, Token&& token = {},
                        std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadStringWait>(
        where, std::forward<Token>(token),
        Request{.until = Request::Until::close, .at_most = max_bytes});
  }

  /// Fills `buffer`, by way of the stream's own, and so within `max_read_buffer`.
  /// Signature: `void(std::error_code, std::size_t)`.
  template <class Token = UseAwaitable>
  auto read_into(asio::mutable_buffer buffer, Token&& token = {},
                 std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadIntoWait<asio::mutable_buffer>>(where, std::forward<Token>(token),
                                                                buffer, false);
  }

  /// Asio's partial read. Signature: `void(std::error_code, std::size_t)`.
  template <class Buffers, class Token = UseAwaitable>
  auto async_read_some(const Buffers& buffers, Token&& token = {},
                       std::source_location where = std::source_location::current()) {
    return initiate<detail::ReadIntoWait<Buffers>>(where, std::forward<Token>(token), buffers,
                                                   true);
  }

  // Reading in place

  /// Waits until `at_least` bytes are buffered, and gives `peek()`. It consumes nothing.
  /// Signature: `void(std::error_code, std::string_view)`.
  template <class Token = UseAwaitable>
  auto fill(std::size_t at_least = 1, Token&& token = {},
            std::source_location where = std::source_location::current()) {
    return initiate<detail::FillWait>(where, std::forward<Token>(token),
                                      Request{.at_least = at_least});
  }

  /// The buffered input. The bytes stay where they are, consumed or not, until the next read or
  /// `fill` begins. With one pending, or in a `Protocol`, that is only until control is back with
  /// the loop.
  [[nodiscard]] std::string_view peek() const;

  /// Drops the first `count` bytes of `peek()`. Throws std::logic_error if there are fewer, or a
  /// read is pending.
  void consume(std::size_t count);

  // Writing

  /// Copies `data` to the end of the output, and returns at once. What one callback sends goes
  /// out together, in one system call for each 64 KiB. If the connection has failed this does
  /// nothing, and the next read or write says why. Throws std::system_error, and queues nothing,
  /// with `Error::write_limit`, or with `Error::stream_closed` after `shutdown` or `close`.
  void send(std::string_view data);

  /// Sends `data` now, and completes when the kernel has all of it. It is copied as the operation
  /// starts, and goes out whole even if the wait is cancelled or times out.
  /// Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto write(std::string_view data, Token&& token = {},
             std::source_location where = std::source_location::current()) {
    return initiate<detail::WriteWait>(where, std::forward<Token>(token), data);
  }

  /// Completes when the kernel has all that was sent before. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto flush(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return write({}, std::forward<Token>(token), where);
  }

  /// Asio's partial write. Signature: `void(std::error_code, std::size_t)`.
  template <class Buffers, class Token = UseAwaitable>
  auto async_write_some(const Buffers& buffers, Token&& token = {},
                        std::source_location where = std::source_location::current()) {
    return initiate<detail::WriteSomeWait>(where, std::forward<Token>(token), buffers);
  }

  // Back-pressure and time

  /// The output that the kernel does not have yet.
  [[nodiscard]] std::size_t queued() const;

  /// From when `queued()` reaches the high watermark until it is down to the low one; and once the
  /// stream is `closed`, so that a loop which sends until then comes to an end.
  [[nodiscard]] bool congested() const;

  /// With `true`, reads wait and a protocol is given no input while the stream is congested, so a
  /// peer that does not read its replies cannot ask for more. That is how a `TCPServer`'s streams
  /// begin. Others do not, since two such ends could wait for each other.
  void hold_reads_while_congested(bool hold);

  /// From `deadline` on, every wait on this stream fails with `asio::error::timed_out`, until a new
  /// deadline is set. The stream stays usable. `TimePoint::max()` means none.
  void set_deadline(TimePoint deadline);
  void set_deadline(Delay delay) { set_deadline(delay.after(loop().time())); }

  // Endings

  /// Half-close: the peer sees the end after all that was sent, and reading goes on.
  void shutdown();

  /// Stops reading, delivers what was sent, and then closes. A pending read that the buffer cannot
  /// satisfy fails with `Error::stream_closed`. Later calls do nothing.
  void close();

  /// Ends the stream so that the peer sees a failure: over TCP a reset, and under TLS no
  /// close_notify. A plain Unix socket or pipe can show only an end. With `Unsent::deliver` that
  /// comes after what was sent, within `close`'s limits.
  void abort(Unsent unsent = Unsent::discard);

  /// Whether this side has closed the stream, or it has failed.
  [[nodiscard]] bool closed() const;

  /// Completes when `close` has finished, or the connection is lost, with the reason if anything
  /// went wrong. A peer's half-close does not count. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto wait_closed(Token&& token = {},
                   std::source_location where = std::source_location::current()) {
    return initiate<detail::ClosedWait>(where, std::forward<Token>(token));
  }

  // TLS

  /// Turns the stream into a TLS one, on the side that `context` is for, and completes after the
  /// handshake. What was sent before goes out in clear; buffered input counts as the peer's first
  /// TLS bytes, so none that was injected can pass for protected. A client gives the name or
  /// address that the certificate must hold. A failure closes the stream. With a wait pending or
  /// TLS already on, it fails with `Error::stream_busy`. Signature: `void(std::error_code)`.
  template <class Token = UseAwaitable>
  auto start_tls(const TLSContext& context, std::string_view server_name = {}, Token&& token = {},
                 std::source_location where = std::source_location::current()) {
    return initiate<detail::HandshakeWait>(where, std::forward<Token>(token), context,
                                           std::string(server_name));
  }

  /// What the handshake agreed. Empty for a plain stream.
  [[nodiscard]] std::optional<TLSInfo> tls() const;

  // The two ends

  /// For a log: "127.0.0.1:4000", "[::1]:4000", or over a Unix socket "process 812".
  [[nodiscard]] std::string peer_name() const;
  /// Unspecified, and zero, unless the stream is over TCP. They outlast the connection. A
  /// link-local address has no scope: `getpeername` gives that.
  [[nodiscard]] asio::ip::address peer_address() const;
  [[nodiscard]] std::uint16_t peer_port() const;

  /// For socket options and `getsockname`. Negative once the descriptor is closed.
  [[nodiscard]] int native_handle() const;

  [[nodiscard]] IOLoop& loop() const;
  [[nodiscard]] Executor get_executor(
      std::source_location where = std::source_location::current()) const {
    return loop().get_executor(where);
  }

  /// For ioloop's own use.
  [[nodiscard]] detail::Connection& connection() const;

 private:
  detail::Connection* connection_ = nullptr;
};

}  // namespace ioloop::net
