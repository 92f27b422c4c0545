// The epoll waits, and the close that ends a loop.
//
// Disarming the timer for each poll would cost system calls, so it can fire in one that sleeps.
// The program must not see that EINTR, nor miss one of its own, by which nginx learns of a signal.
// So our handler returns with every signal blocked, and the wait goes on in epoll_pwait, which
// puts the program's mask back atomically.

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <utility>

#include "preload/signal_wrappers.hpp"
#include "preload/thread_watch.hpp"
#include "trigger/handler_stack.hpp"
#include "trigger/next.hpp"

namespace ioloop::watch {
namespace {

using diagnostics::Next;

constinit Next<int(int, epoll_event*, int, int)> next_wait("epoll_wait");
constinit Next<int(int, epoll_event*, int, int, const sigset_t*)> next_pwait("epoll_pwait");
constinit Next<int(int, epoll_event*, int, const timespec*, const sigset_t*)> next_pwait2(
    "epoll_pwait2");
constinit Next<int(int)> next_close("close");

[[gnu::constructor]] void find_next_poll_calls() {
  find_all(next_wait, next_pwait, next_pwait2, next_close);
}

// All of a sigset_t that the kernel has, and so all that a signal's context holds.
using KernelMask = std::uint64_t;

struct Poll {
  std::atomic<const epoll_event*> events{nullptr};
  std::atomic<bool> interrupted{false};
  std::atomic<KernelMask> program_mask{0};
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Poll this_poll;

int time_left(int timeout, Duration spent) {
  const auto whole = std::chrono::floor<std::chrono::milliseconds>(spent).count();
  return timeout < 0 ? timeout : static_cast<int>(std::max<long>(timeout - whole, 0));
}

timespec time_left(const timespec& timeout, Duration spent) {
  const timespec part = to_timespec(Duration(timeout.tv_nsec) - spent);
  const timespec left{.tv_sec = timeout.tv_sec + part.tv_sec, .tv_nsec = part.tv_nsec};
  return left.tv_sec < 0 ? timespec{} : left;
}

sigset_t with_signal(sigset_t mask, int signo) {
  ::sigaddset(&mask, signo);
  return mask;
}

// `wait(mask)` is the call as the program made it, and `resume(mask, spent)` the rest of it.
// A thread may be cancelled in either, or jump out, so this holds nothing and is not noexcept.
int watched_poll(int epoll, epoll_event* events, const sigset_t* mask, const auto& wait,
                 const auto& resume) {
  ThreadWatch& thread = ThreadWatch::of_this_thread();
  const int errno_before = errno;
  const TimePoint start = thread.before_poll();
  errno = errno_before;
  int result = 0;
  if (thread.signal() == 0) {
    result = wait(mask);
  } else if (mask != nullptr) {
    const sigset_t safe = with_signal(*mask, thread.signal());
    result = wait(&safe);
  } else {
    this_poll.events.store(events, std::memory_order_relaxed);
    result = wait(nullptr);
    this_poll.events.store(nullptr, std::memory_order_relaxed);
    if (this_poll.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
      this_poll.interrupted = false;
      sigset_t program{};
      const KernelMask bits = this_poll.program_mask;
      std::memcpy(&program, &bits, sizeof bits);
      const sigset_t safe = with_signal(program, thread.signal());
      errno = errno_before;
      result = resume(&safe, Clock::now() - start);
      const int error = errno;
      direct_sigmask(SIG_SETMASK, &program, nullptr);
      errno = error;
    }
  }
  thread.after_poll(epoll, result);
  return result;
}

// If the watchdog's signal has interrupted the thread's poll, the wrapper is to go on with it.
void notice_interrupted_poll(ucontext_t& context) noexcept {
  // `syscall` leaves the address after it in rcx. The buffer tells the poll from a call made by a
  // handler of the program's that has interrupted it.
  const auto& saved = context.uc_mcontext.gregs;
  const epoll_event* events = this_poll.events;
  if (events == nullptr || saved[REG_RAX] != -EINTR || saved[REG_RCX] != saved[REG_RIP] ||
      saved[REG_RSI] != reinterpret_cast<greg_t>(events) || this_poll.interrupted) {
    return;
  }
  KernelMask bits = 0;
  std::memcpy(&bits, &context.uc_sigmask, sizeof bits);
  this_poll.program_mask = bits;
  this_poll.interrupted = true;
  sigset_t all;
  ::sigfillset(&all);
  std::memcpy(&context.uc_sigmask, &all, sizeof bits);
}

[[gnu::constructor]] void follow_the_handler() {
  diagnostics::HandlerStack::set_epilogue(notice_interrupted_poll);
}

}  // namespace
}  // namespace ioloop::watch

using namespace ioloop::watch;  // NOLINT(google-build-using-namespace)
using ioloop::Duration;

// The C library's headers name the parameters with reserved words.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  return watched_poll(
      epoll, events, nullptr,
      [=](const sigset_t*) { return next_wait(epoll, events, capacity, timeout); },
      [=](const sigset_t* mask, Duration spent) {
        return next_pwait(epoll, events, capacity, time_left(timeout, spent), mask);
      });
}

int epoll_pwait(int epoll, epoll_event* events, int capacity, int timeout, const sigset_t* given) {
  return watched_poll(
      epoll, events, given,
      [=](const sigset_t* mask) { return next_pwait(epoll, events, capacity, timeout, mask); },
      [=](const sigset_t* mask, Duration spent) {
        return next_pwait(epoll, events, capacity, time_left(timeout, spent), mask);
      });
}

int epoll_pwait2(int epoll, epoll_event* events, int capacity, const timespec* timeout,
                 const sigset_t* given) {
  return watched_poll(
      epoll, events, given,
      [=](const sigset_t* mask) { return next_pwait2(epoll, events, capacity, timeout, mask); },
      [=](const sigset_t* mask, Duration spent) {
        const timespec left = timeout != nullptr ? time_left(*timeout, spent) : timespec{};
        return next_pwait2(epoll, events, capacity, timeout != nullptr ? &left : nullptr, mask);
      });
}

int close(int fd) {
  ThreadWatch::of_this_thread().before_close(fd);
  return next_close(fd);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
