// Keeps the watchdog's signal out of what a program does to all signals at once. Reset, it would
// kill the process at the next stall; blocked or waited for, it would be taken for the program's.

#include "preload/signal_wrappers.hpp"

#include <sys/signalfd.h>

#include <cerrno>

#include <ioloop/diagnostics/signal_block.hpp>

#include "preload/thread_watch.hpp"
#include "trigger/alternate_stack.hpp"
#include "trigger/libc_wrappers.hpp"
#include "trigger/next.hpp"
#include "trigger/timer_signal.hpp"

namespace ioloop::watch {
namespace {

using diagnostics::Next;
using SetHandler = sighandler_t(int, sighandler_t);
using SetMask = int(int, const sigset_t*, sigset_t*);

constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction("sigaction");
constinit Next<int(const stack_t*, stack_t*)> next_sigaltstack("sigaltstack");
constinit Next<SetHandler> next_signal("signal");
constinit Next<SetHandler> next_sysv_signal("__sysv_signal");
constinit Next<SetHandler> next_sigset("sigset");
constinit Next<int(int)> next_sigignore("sigignore");
constinit Next<int(int, int)> next_siginterrupt("siginterrupt");
constinit Next<SetMask> next_sigprocmask("sigprocmask");
constinit Next<SetMask> next_sigmask("pthread_sigmask");
constinit Next<int(int, const sigset_t*, int)> next_signalfd("signalfd");
constinit Next<int(const sigset_t*, int*)> next_sigwait("sigwait");
constinit Next<int(const sigset_t*, siginfo_t*)> next_sigwaitinfo("sigwaitinfo");
constinit Next<int(const sigset_t*, siginfo_t*, const timespec*)> next_sigtimedwait("sigtimedwait");

[[gnu::constructor]] void find_next_signal_calls() {
  find_all(next_sigaction, next_sigaltstack, next_signal, next_sysv_signal, next_sigset,
           next_sigignore, next_siginterrupt, next_sigprocmask, next_sigmask, next_signalfd,
           next_sigwait, next_sigwaitinfo, next_sigtimedwait);
}

[[gnu::tls_model("initial-exec")]] constinit thread_local sigset_t* held_mask = nullptr;

void apply_to_mask(sigset_t& mask, int how, const sigset_t& set) {
  for (int signo = 1; signo < NSIG; ++signo) {
    const bool named = ::sigismember(&set, signo) == 1;
    if (named || how == SIG_SETMASK) {
      (named && how != SIG_UNBLOCK ? ::sigaddset : ::sigdelset)(&mask, signo);
    }
  }
}

bool is_ours(int signo) { return signo >= SIGRTMIN && signo == diagnostics::TimerSignal::number(); }

// To the program the signal seems default, and takes no handler, like the C library's own two.
sighandler_t pretend_to_set(sighandler_t handler) {
  if (handler == SIG_DFL || handler == SIG_IGN) {
    return SIG_DFL;
  }
  errno = EINVAL;
  return SIG_ERR;
}

sighandler_t set_or_pretend(Next<SetHandler>& next, int signo, sighandler_t handler) {
  return is_ours(signo) ? pretend_to_set(handler) : next(signo, handler);
}

// A set of the program's, less one signal.
class Without {
 public:
  Without(const sigset_t* set, int signo) noexcept : set_(set) {
    if (set != nullptr && signo != 0) {
      copy_ = *set;
      ::sigdelset(&copy_, signo);
      set_ = &copy_;
    }
  }
  explicit Without(const sigset_t* set) noexcept
      : Without(set, ThreadWatch::of_this_thread().signal()) {}
  Without(const Without&) = delete;
  Without& operator=(const Without&) = delete;
  ~Without() = default;

  [[nodiscard]] const sigset_t* get() const noexcept { return set_; }

 private:
  const sigset_t* set_;
  sigset_t copy_{};
};

// A signalfd is mostly made before the first poll, when the watchdog has yet to take its signal.
// Only a program that asks for every signal is assumed not to mean that one.
int signal_to_keep_from(const sigset_t* set) {
  if (const int taken = diagnostics::TimerSignal::number()) {
    return taken;
  }
  const int first_choice = SIGRTMAX - 1;
  for (int signo = SIGRTMIN; signo <= first_choice; ++signo) {
    if (set == nullptr || ::sigismember(set, signo) != 1) {
      return 0;
    }
  }
  return first_choice;
}

}  // namespace

int direct_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  if (held_mask == nullptr) {
    return next_sigmask(how, set, previous);
  }
  const sigset_t before = *held_mask;
  if (set != nullptr) {
    apply_to_mask(*held_mask, how, *set);
  }
  if (previous != nullptr) {
    *previous = before;
  }
  return 0;
}

int direct_sigaction(int signo, const struct sigaction* action,
                     struct sigaction* previous) noexcept {
  return next_sigaction(signo, action, previous);
}

HeldSignals::HeldSignals() noexcept {
  sigset_t all;
  ::sigfillset(&all);
  next_sigmask(SIG_SETMASK, &all, &mask_);
  held_mask = &mask_;
}

HeldSignals::~HeldSignals() {
  held_mask = nullptr;
  next_sigmask(SIG_SETMASK, &mask_, nullptr);
}

}  // namespace ioloop::watch

// The library leaves out the wrappers that borrowing SIGALRM would need.
bool ioloop::diagnostics::libc_wrappers_are_in_force() noexcept { return false; }

using namespace ioloop::watch;  // NOLINT(google-build-using-namespace)

// The C library's headers name the parameters with reserved words.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int sigaction(int signo, const struct sigaction* action, struct sigaction* previous) noexcept {
  if (!is_ours(signo)) {
    return next_sigaction(signo, action, previous);
  }
  if (action != nullptr && pretend_to_set(action->sa_handler) == SIG_ERR) {
    return -1;
  }
  if (previous != nullptr) {
    *previous = {};
  }
  return 0;
}

int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
  if (!ioloop::diagnostics::AlternateStack::was_ever_provided()) {
    return next_sigaltstack(stack, previous);
  }
  const ioloop::diagnostics::SignalBlock while_it_may_be_too_small;
  const int result = next_sigaltstack(stack, previous);
  if (result == 0) {
    ioloop::diagnostics::AlternateStack::after_programs_call(previous);
  }
  return result;
}

sighandler_t signal(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_signal, signo, handler);
}

// What `signal` becomes in strict ISO C.
sighandler_t __sysv_signal(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_sysv_signal, signo, handler);
}

// The older ways, which inside the C library go past `sigaction`.
sighandler_t bsd_signal(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_signal, signo, handler);
}

sighandler_t ssignal(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_signal, signo, handler);
}

sighandler_t sysv_signal(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_sysv_signal, signo, handler);
}

sighandler_t sigset(int signo, sighandler_t handler) noexcept {
  return set_or_pretend(next_sigset, signo, handler);
}

int sigignore(int signo) noexcept { return is_ours(signo) ? 0 : next_sigignore(signo); }

int siginterrupt(int signo, int interrupts) noexcept {
  return is_ours(signo) ? 0 : next_siginterrupt(signo, interrupts);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return next_sigprocmask(how, Without(set).get(), previous);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return next_sigmask(how, Without(set).get(), previous);
}

int signalfd(int fd, const sigset_t* set, int flags) noexcept {
  return next_signalfd(fd, Without(set, signal_to_keep_from(set)).get(), flags);
}

int sigwait(const sigset_t* set, int* signo) { return next_sigwait(Without(set).get(), signo); }

int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  return next_sigwaitinfo(Without(set).get(), info);
}

int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  return next_sigtimedwait(Without(set).get(), info, timeout);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
