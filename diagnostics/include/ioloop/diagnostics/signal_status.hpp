#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ioloop::diagnostics {

/// "SIGPIPE" or "SIGRTMIN+3". The two that the C library reserves are "SIG32" and "SIG33".
[[nodiscard]] std::string signal_name(int signo);

/// A set of signals as the kernel keeps it: signal n is bit n - 1.
struct SignalMask {
  std::uint64_t bits = 0;

  /// From up to 16 hexadecimal digits, as /proc and `ps` print them. Spaces around them and a
  /// leading `0x` are allowed. Throws std::invalid_argument for anything else.
  [[nodiscard]] static SignalMask parse(std::string_view text);

  [[nodiscard]] bool contains(int signo) const noexcept;
  /// In order of number.
  [[nodiscard]] std::vector<std::string> names() const;

  friend bool operator==(SignalMask, SignalMask) = default;
};

/// The signal lines of /proc/PID/status.
struct SignalStatus {
  /// The thread's name, as printable text.
  std::string name;
  /// SigQ: signals queued for the process's real user, and the limit on them.
  std::uint64_t queued = 0;
  std::uint64_t queue_limit = 0;
  SignalMask pending_for_thread;   ///< SigPnd
  SignalMask pending_for_process;  ///< ShdPnd
  SignalMask blocked;              ///< SigBlk
  SignalMask ignored;              ///< SigIgn
  SignalMask caught;               ///< SigCgt

  /// Of a thread, or of a process's main thread. Throws std::system_error if there is no such one,
  /// and std::runtime_error if its status lacks a line.
  [[nodiscard]] static SignalStatus read(pid_t process_or_thread);
};

/// One line for each field.
[[nodiscard]] std::string to_string(const SignalStatus& status);

}  // namespace ioloop::diagnostics
