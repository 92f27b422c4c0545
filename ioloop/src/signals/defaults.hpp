#pragma once

namespace ioloop::detail {

class Reactor;

/// While any exists, SIGPIPE and SIGXFSZ do nothing, if they would otherwise be default. They get
/// an empty handler rather than SIG_IGN, which other programs would inherit.
class QuietWriteErrors {
 public:
  QuietWriteErrors();
  QuietWriteErrors(const QuietWriteErrors&) = delete;
  QuietWriteErrors& operator=(const QuietWriteErrors&) = delete;
  ~QuietWriteErrors();
};

/// While it exists, one SIGINT stops `reactor`, if it would otherwise be default. The kernel then
/// makes it default again, so the next one ends the process whatever the loop is doing.
class StopOnInterrupt {
 public:
  StopOnInterrupt(Reactor& reactor, bool& interrupted);
  StopOnInterrupt(const StopOnInterrupt&) = delete;
  StopOnInterrupt& operator=(const StopOnInterrupt&) = delete;
  /// Sets `interrupted`.
  ~StopOnInterrupt();

 private:
  bool& interrupted_;
};

/// Installs or removes the default handler of `signo`, whichever is now called for. Nothing but
/// SIG_DFL and that handler is ever replaced.
void settle_default(int signo) noexcept;

/// For a forked child.
void drop_defaults() noexcept;

}  // namespace ioloop::detail
