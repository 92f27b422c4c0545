#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <ioloop/detail/wait_list.hpp>
#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop {

/// What one of a child's standard streams is connected to.
enum class Stdio : std::uint8_t {
  inherit,
  pipe,
  /// /dev/null
  null,
  /// For standard error only: wherever standard output goes.
  with_output,
};

struct SubprocessOptions {
  /// One of the above, or a descriptor of the caller's, which stays the caller's.
  using Stream = std::variant<Stdio, int>;

  Stream input = Stdio::inherit;
  Stream output = Stdio::inherit;
  Stream error = Stdio::inherit;
  /// `NAME=value` entries in place of this process's own.
  std::optional<std::vector<std::string>> environment{};
  /// Empty means this process's own.
  std::filesystem::path directory{};
};

/// The category of a child's failure. A code's value is the status, as `Subprocess::status` has it.
[[nodiscard]] const std::error_category& exit_category() noexcept;

namespace detail {

class Child;

class ExitWaiter : public Waiter {
 public:
  using Signature = void(std::error_code, int);

 protected:
  void start(std::shared_ptr<Child> child, bool check);
  std::tuple<std::error_code, int> results();

 private:
  std::shared_ptr<Child> child_;
  bool check_ = false;
};

}  // namespace detail

/// A child program. It starts with default signals, none of them blocked, and no descriptors but
/// its three standard ones. It is reaped when it ends, and no other child is; SIGCHLD is not used.
/// It belongs to the loop's thread, and may outlive the loop.
class Subprocess {
 public:
  /// `arguments[0]` is looked up in PATH if it has no slash. No shell is involved.
  /// Throws std::system_error if it cannot be started, and std::invalid_argument for no arguments
  /// or one with a null character.
  Subprocess(IOLoop& loop, const std::vector<std::string>& arguments,
             const SubprocessOptions& options = {},
             std::source_location where = std::source_location::current());
  Subprocess(Subprocess&&) noexcept = default;
  Subprocess& operator=(Subprocess&&) = delete;
  /// Kills the child, with SIGKILL, if it is still running; the loop then reaps it.
  ~Subprocess();

  /// Our ends of the streams that are `Stdio::pipe`: non-blocking and close-on-exec. Move them out
  /// to keep them. Reset `input` to tell the child that there is no more.
  FileDescriptor input;
  FileDescriptor output;
  FileDescriptor error;

  [[nodiscard]] pid_t pid() const noexcept;

  /// Once it has ended: its exit code, or minus the signal that killed it.
  [[nodiscard]] std::optional<int> status() const noexcept;

  /// Does nothing once it has ended, so it can never reach another process with the same id.
  /// Throws std::system_error for a bad signal.
  void send_signal(int signo) const;

  /// Waits for the end, and fails with a code of `exit_category()` unless the status is zero.
  /// Cancelling a wait leaves the child running. Signature: `void(std::error_code, int status)`.
  template <class Token = UseAwaitable>
  auto wait_for_exit(Token&& token = {},
                     std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::ExitWaiter>(loop_, where, std::forward<Token>(token), child_,
                                                true);
  }

  /// The same, but any status is a success. Both fail with ECHILD if the status has been lost,
  /// because the program ignores SIGCHLD or has reaped the child itself.
  template <class Token = UseAwaitable>
  auto wait(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::ExitWaiter>(loop_, where, std::forward<Token>(token), child_,
                                                false);
  }

 private:
  IOLoop* loop_;
  std::shared_ptr<detail::Child> child_;
};

}  // namespace ioloop
