#include "signals/claims.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <stdexcept>
#include <string>

#include <ioloop/diagnostics/signal_status.hpp>

#include "core/back_off.hpp"
#include "signals/defaults.hpp"
#include "signals/signals.hpp"

namespace ioloop::detail {
namespace {

struct Claim {
  std::atomic<Signals*> owner{nullptr};
  std::atomic<pid_t> process{0};
  std::atomic<int> handlers_running{0};
  std::atomic<bool> from_kernel{false};
  struct sigaction original{};
};

constinit std::array<Claim, NSIG> claims;

Claim& claim_on(int signo) { return claims[static_cast<std::size_t>(signo)]; }

void on_signal(int signo, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  Claim& claim = claim_on(signo);
  if (claim.process != ::getpid()) {
    // A child that has only just been forked. The signal is for it, not for the parent's loop.
    ::sigaction(signo, &claim.original, nullptr);
    ::raise(signo);
  } else {
    ++claim.handlers_running;
    claim.from_kernel = info->si_code == SI_KERNEL;
    if (Signals* owner = claim.owner) {
      owner->trip(signo);
    }
    --claim.handlers_running;
  }
  errno = saved_errno;
}

[[noreturn]] void refuse(int signo, const char* reason) {
  throw std::invalid_argument(diagnostics::signal_name(signo) + reason);
}

void require_usable(int signo, const struct sigaction& action) {
  if (signo < 1 || signo >= NSIG) {
    throw std::invalid_argument("signal number " + std::to_string(signo) +
                                " is out of range: they go from 1 to " + std::to_string(NSIG - 1));
  }
  if (signo == SIGKILL || signo == SIGSTOP) {
    refuse(signo, " cannot be caught or ignored");
  }
  if (signo > SIGSYS && signo < SIGRTMIN) {
    refuse(signo, " belongs to the C library");
  }
  const bool fault = signo == SIGSEGV || signo == SIGBUS || signo == SIGILL || signo == SIGFPE;
  if (fault && action.sa_sigaction == on_signal) {
    refuse(signo, " cannot wait for the loop: the faulting instruction would run again at once");
  }
}

}  // namespace

struct sigaction forwarding_action() noexcept {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  return action;
}

struct sigaction claim(int signo, Signals& owner, const struct sigaction& action) {
  require_usable(signo, action);
  Claim& claim = claim_on(signo);
  Signals* holder = nullptr;
  const bool first = claim.owner.compare_exchange_strong(holder, &owner);
  if (!first && holder != &owner) {
    refuse(signo, " belongs to another IOLoop");
  }
  claim.process = ::getpid();
  if (first) {
    claim.from_kernel = false;
  }
  struct sigaction replaced{};
  struct sigaction& previous = first ? claim.original : replaced;
  if (::sigaction(signo, &action, &previous) != 0) {
    claim.owner = holder;
    refuse(signo, " belongs to the watchdog");  // Every other cause is ruled out above.
  }
  return previous;
}

void give_up(int signo) noexcept {
  Claim& claim = claim_on(signo);
  ::sigaction(signo, &claim.original, nullptr);
  claim.owner = nullptr;
  back_off_until([&claim] { return claim.handlers_running == 0; });
  settle_default(signo);
}

bool is_claimed(int signo) noexcept { return claim_on(signo).owner != nullptr; }

bool came_from_kernel(int signo) noexcept { return claim_on(signo).from_kernel; }

void drop_claims() noexcept {
  for (int signo = 1; signo < NSIG; ++signo) {
    claim_on(signo).handlers_running = 0;
    if (is_claimed(signo)) {
      give_up(signo);
    }
  }
}

}  // namespace ioloop::detail
