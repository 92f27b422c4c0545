#include "signals/defaults.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "core/back_off.hpp"
#include "reactor.hpp"
#include "signals/claims.hpp"

namespace ioloop::detail {
namespace {

constinit std::atomic<int> quiet_loops{0};
constinit std::atomic<Reactor*> interruptible{nullptr};
constinit std::atomic<pid_t> interruptible_process{0};
constinit std::atomic<bool> interrupt_came{false};
constinit std::atomic<int> handlers_running{0};

void do_nothing(int /*signo*/) {}

void on_interrupt(int /*signo*/) {
  const int saved_errno = errno;
  ++handlers_running;
  Reactor* reactor = interruptible;
  if (reactor != nullptr && interruptible_process == ::getpid()) {
    interrupt_came = true;
    reactor->request_stop();
  } else {
    ::raise(SIGINT);  // Too late, or in a child that has only just been forked. It is default now.
  }
  --handlers_running;
  errno = saved_errno;
}

void settle_write_errors() {
  settle_default(SIGPIPE);
  settle_default(SIGXFSZ);
}

}  // namespace

void settle_default(int signo) noexcept {
  const bool interrupt = signo == SIGINT;
  if ((!interrupt && signo != SIGPIPE && signo != SIGXFSZ) || is_claimed(signo)) {
    return;
  }
  const sighandler_t ours = interrupt ? on_interrupt : do_nothing;
  const bool wanted = interrupt ? interruptible != nullptr && !interrupt_came : quiet_loops > 0;
  struct sigaction action{};
  ::sigaction(signo, nullptr, &action);
  if (action.sa_handler == (wanted ? SIG_DFL : ours)) {
    action = {};
    action.sa_handler = wanted ? ours : SIG_DFL;
    action.sa_flags = SA_RESTART | (interrupt ? static_cast<int>(SA_RESETHAND) : 0);
    ::sigaction(signo, &action, nullptr);
  }
}

void drop_defaults() noexcept {
  quiet_loops = 0;
  interruptible = nullptr;
  handlers_running = 0;
  settle_write_errors();
  settle_default(SIGINT);
}

QuietWriteErrors::QuietWriteErrors() {
  ++quiet_loops;
  settle_write_errors();
}

QuietWriteErrors::~QuietWriteErrors() {
  --quiet_loops;
  settle_write_errors();
}

StopOnInterrupt::StopOnInterrupt(Reactor& reactor, bool& interrupted) : interrupted_(interrupted) {
  interrupt_came = false;
  interruptible_process = ::getpid();
  interruptible = &reactor;
  settle_default(SIGINT);
}

StopOnInterrupt::~StopOnInterrupt() {
  interruptible = nullptr;
  settle_default(SIGINT);
  back_off_until([] { return handlers_running == 0; });
  interrupted_ = interrupt_came;
}

}  // namespace ioloop::detail
