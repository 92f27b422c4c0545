#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace ioloop::diagnostics {

/// Blocks every signal in the calling thread while it exists. Async-signal-safe.
class SignalBlock {
 public:
  SignalBlock() noexcept {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

/// For a thread that blocks signals and runs the program's code. If it causes a fault whose signal
/// is blocked, the kernel kills the process, and the program's handler never runs.
inline void unblock_faults() noexcept {
  sigset_t faults;
  ::sigemptyset(&faults);
  for (const int signo : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    ::sigaddset(&faults, signo);
  }
  ::pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

}  // namespace ioloop::diagnostics
