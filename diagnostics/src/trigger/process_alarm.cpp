#include "trigger/process_alarm.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include <ioloop/diagnostics/signal_block.hpp>

#include "trigger/libc_wrappers.hpp"
#include "trigger/thread_timer.hpp"

namespace ioloop::diagnostics::process_alarm {
namespace {

enum class State : std::uint8_t { free, borrowed, setting, returning };

constinit std::atomic<State> state{State::free};
constinit std::atomic<pid_t> process{0};
constinit std::atomic<pid_t> returning_thread{0};
constinit std::atomic<timer_t> understudy_timer{};
constinit itimerval request{};

bool change(State from, State to) { return state.compare_exchange_strong(from, to); }

// Past our own wrapper of setitimer.
void set_itimer(const itimerval& value, itimerval* previous) {
  ::syscall(SYS_setitimer, ITIMER_REAL, &value, previous);
}

bool is_armed(const itimerval& timer) {
  return timer.it_value.tv_sec != 0 || timer.it_value.tv_usec != 0;
}

// Waits for its turn. False if somebody else has given the alarm back, or this very thread is at
// it.
bool begin_returning(pid_t thread) {
  while (state != State::free && returning_thread != thread) {
    if (change(State::borrowed, State::returning)) {
      return true;
    }
    if (thread == process && change(State::setting, State::returning)) {
      // We are a signal handler on top of `set`, whose system call may be still to come.
      request.it_value.tv_usec = -1;
      return true;
    }
    // A sleep rather than a yield, since the other thread may have a lower priority.
    timespec moment{.tv_sec = 0, .tv_nsec = 1000};
    ::syscall(SYS_ppoll, nullptr, 0L, &moment, nullptr, 0L);
  }
  return false;
}

void forget_in_child() {
  returning_thread = 0;
  if (state.exchange(State::free) != State::free) {
    restore_default(SIGALRM);
  }
}

}  // namespace

bool borrow(SignalHandler handler, timer_t understudy) noexcept {
  static const bool can_give_back =
      libc_wrappers_are_in_force() && ::pthread_atfork(nullptr, nullptr, forget_in_child) == 0;
  itimerval timer{};
  ::getitimer(ITIMER_REAL, &timer);
  // A program that blocks SIGALRM may be reading it with sigwait or signalfd.
  if (!can_give_back || ::gettid() != ::getpid() || is_armed(timer) || is_blocked_here(SIGALRM) ||
      !take_if_default(SIGALRM, handler)) {
    return false;
  }
  process = ::getpid();
  understudy_timer = understudy;
  state = State::borrowed;
  return true;
}

bool set(Duration delay) noexcept {
  const timespec time = to_timespec(std::chrono::ceil<std::chrono::microseconds>(delay));
  request.it_value = {.tv_sec = time.tv_sec, .tv_usec = time.tv_nsec / 1000};
  if (!change(State::borrowed, State::setting)) {
    return false;
  }
  set_itimer(request, nullptr);
  return change(State::setting, State::borrowed);
}

bool is_borrowed() noexcept { return state != State::free; }

void give_back() noexcept {
  // The child of a vfork sees our memory, but has no timer.
  if (state == State::free || process != ::getpid()) {
    return;
  }
  const int saved_errno = errno;
  const SignalBlock no_handler;
  const pid_t thread = ::gettid();
  if (begin_returning(thread)) {
    returning_thread = thread;
    itimerval previous{};
    set_itimer({}, &previous);
    restore_default(SIGALRM);
    if (is_armed(previous)) {
      ThreadTimer::set(understudy_timer,
                       Clock::now() + std::chrono::seconds(previous.it_value.tv_sec) +
                           std::chrono::microseconds(previous.it_value.tv_usec + 1));
    }
    returning_thread = 0;
    state = State::free;
  }
  errno = saved_errno;
}

void forward() noexcept { ThreadTimer::set(understudy_timer, Clock::now()); }

}  // namespace ioloop::diagnostics::process_alarm
