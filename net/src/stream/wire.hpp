#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <span>
#include <string_view>
#include <system_error>

#include <ioloop/detail/watcher.hpp>
#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::net::detail {

/// What a read or write has done. No bytes and no error means that it would block.
struct Transfer {
  std::size_t bytes = 0;
  std::error_code error{};
};

/// A stream's descriptors, and what is known of their readiness. They are edge-triggered and
/// registered once, so that neither pausing nor resuming takes a system call.
class Wire : private ioloop::detail::Watcher {
 public:
  enum class Kind : std::uint8_t { tcp, other_socket, pipes };

  using Watcher::fd;
  using Watcher::where;

  /// A socket is `input`. Of two pipes, either may be missing.
  void open(Kind kind, FileDescriptor input, FileDescriptor output = {});

  /// False means that an event is on its way once there is something to do.
  [[nodiscard]] bool can_read() const noexcept { return readable_; }
  [[nodiscard]] bool can_write() const noexcept { return writable_; }

  /// Has the next read ask the kernel, whatever was known before.
  void expect_input() noexcept { readable_ = true; }

  /// The end of the input is `asio::error::eof`. `buffer` is not empty.
  [[nodiscard]] Transfer read(std::span<char> buffer) noexcept;
  /// Writes both, in one system call if it can. It returns short only if the kernel is full.
  [[nodiscard]] Transfer write(std::string_view first, std::string_view second = {}) noexcept;

  /// Lets the peer see the end of the output.
  void end_output() noexcept;
  void close(bool reset) noexcept;
  /// For a forked child: closes its copies, and touches nothing that is shared.
  void close_inherited() const noexcept;

  /// What the kernel holds of the output, and the peer does not.
  [[nodiscard]] std::size_t undelivered() const noexcept;

  /// Why the connection has broken, if an event has said that it has.
  [[nodiscard]] std::error_code take_fault() noexcept;

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// Whether a read has met the end of the input, or an error.
  [[nodiscard]] bool exhausted() const noexcept { return exhausted_; }
  /// Whether the kernel has said that neither direction can carry more.
  [[nodiscard]] bool hung_up() const noexcept { return input_gone_ && output_gone_; }
  [[nodiscard]] bool has_fault() const noexcept { return fault_; }

  [[nodiscard]] virtual IOLoop& loop() const noexcept = 0;

 protected:
  explicit Wire(std::source_location place) noexcept;
  ~Wire() override;

 private:
  class OutputPipe;

  virtual void on_ready() = 0;

  void on_events(std::uint32_t events) override;
  [[nodiscard]] int output_fd() const noexcept;
  [[nodiscard]] ssize_t write_once(std::string_view first, std::string_view second) const noexcept;
  [[nodiscard]] std::error_code await_room() noexcept;

  Kind kind_ = Kind::tcp;
  bool readable_ : 1 = false;
  bool writable_ : 1 = true;
  bool short_read_drains_ : 1 = false;
  bool exhausted_ : 1 = false;
  bool input_gone_ : 1 = false;
  bool output_gone_ : 1 = false;
  bool fault_ : 1 = false;
  std::unique_ptr<OutputPipe> output_pipe_;
};

}  // namespace ioloop::net::detail
