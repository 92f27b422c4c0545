// The C library's calls that need the alarm for the program. Each gives it back first, and then is
// the real call. The exec family is here because ITIMER_REAL survives it, and would kill the new
// program. A query sees the alarm unused, so that a program which saves and restores it does not
// restore ours. All are weak, so that a program may define its own.

#include "trigger/libc_wrappers.hpp"

#include <alloca.h>
#include <dlfcn.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>

#include "trigger/next.hpp"
#include "trigger/process_alarm.hpp"
#include "trigger/timer_signal.hpp"

namespace ioloop::diagnostics {
namespace {

template <class Function, class... Arguments>
auto with_alarm(Next<Function>& next, Arguments... arguments) noexcept {
  process_alarm::give_back();
  return next(arguments...);
}

using Strings = char* const*;
using SetHandler = sighandler_t(int, sighandler_t);

constinit Next<int(const char*, Strings, Strings)> next_execve("execve");
constinit Next<int(const char*, Strings, Strings)> next_execvpe("execvpe");
constinit Next<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit Next<int(int, const char*, Strings, Strings, int)> next_execveat("execveat");
constinit Next<unsigned(unsigned)> next_alarm("alarm");
constinit Next<useconds_t(useconds_t, useconds_t)> next_ualarm("ualarm");
constinit Next<int(int, const itimerval*, itimerval*)> next_setitimer("setitimer");
constinit Next<int(int, itimerval*)> next_getitimer("getitimer");
constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction("sigaction");
constinit Next<SetHandler> next_signal("signal");
constinit Next<SetHandler> next_sysv_signal("__sysv_signal");
constinit Next<SetHandler> next_sigset("sigset");
constinit Next<int(int)> next_sigignore("sigignore");
constinit Next<int(int, int)> next_siginterrupt("siginterrupt");

[[gnu::constructor]] void find_next_alarm_calls() {
  find_all(next_execve, next_execvpe, next_fexecve, next_execveat, next_alarm, next_ualarm,
           next_setitimer, next_getitimer, next_sigaction, next_signal, next_sysv_signal,
           next_sigset, next_sigignore, next_siginterrupt);
}

// The timers' signal is refused as the C library refuses its own reserved ones: a program that
// resets every signal would otherwise die at its next stall.
bool may_set_disposition(int signo) {
  if (signo == SIGALRM) {
    process_alarm::give_back();
  } else if (signo >= SIGRTMIN && signo == TimerSignal::number()) {
    errno = EINVAL;
    return false;
  }
  return true;
}

sighandler_t set_handler(Next<SetHandler>& next, int signo, sighandler_t handler) {
  return may_set_disposition(signo) ? next(signo, handler) : SIG_ERR;
}

enum class Environment : std::uint8_t { inherited, follows };

int exec_list(decltype(next_execve)& next, const char* file, const char* first, va_list rest,
              Environment environment) {
  std::size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) {
    ++count;
  }
  va_end(counted);

  auto* arguments = static_cast<const char**>(alloca(count * sizeof(char*)));
  arguments[0] = first;
  for (std::size_t i = 1; i < count; ++i) {
    arguments[i] = va_arg(rest, const char*);
  }
  return with_alarm(next, file, const_cast<Strings>(arguments),
                    environment == Environment::follows ? va_arg(rest, Strings) : environ);
}

}  // namespace

}  // namespace ioloop::diagnostics

using namespace ioloop::diagnostics;  // NOLINT(google-build-using-namespace)

// The C library's headers name the parameters with reserved words.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::weak]] int execve(const char* path, Strings argv, Strings envp) noexcept {
  return with_alarm(next_execve, path, argv, envp);
}

[[gnu::weak]] int execv(const char* path, Strings argv) noexcept {
  return with_alarm(next_execve, path, argv, environ);
}

[[gnu::weak]] int execvpe(const char* file, Strings argv, Strings envp) noexcept {
  return with_alarm(next_execvpe, file, argv, envp);
}

[[gnu::weak]] int execvp(const char* file, Strings argv) noexcept {
  return with_alarm(next_execvpe, file, argv, environ);
}

[[gnu::weak]] int fexecve(int fd, Strings argv, Strings envp) noexcept {
  return with_alarm(next_fexecve, fd, argv, envp);
}

[[gnu::weak]] int execveat(int fd, const char* path, Strings argv, Strings envp,
                           int flags) noexcept {
  return with_alarm(next_execveat, fd, path, argv, envp, flags);
}

[[gnu::weak]] int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(next_execve, path, first, rest, Environment::inherited);
  va_end(rest);
  return result;
}

[[gnu::weak]] int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(next_execve, path, first, rest, Environment::follows);
  va_end(rest);
  return result;
}

[[gnu::weak]] int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(next_execvpe, file, first, rest, Environment::inherited);
  va_end(rest);
  return result;
}

[[gnu::weak]] unsigned alarm(unsigned seconds) noexcept { return with_alarm(next_alarm, seconds); }

[[gnu::weak]] useconds_t ualarm(useconds_t delay, useconds_t interval) noexcept {
  return with_alarm(next_ualarm, delay, interval);
}

[[gnu::weak]] int setitimer(int which, const itimerval* value, itimerval* previous) noexcept {
  return which == ITIMER_REAL ? with_alarm(next_setitimer, which, value, previous)
                              : next_setitimer(which, value, previous);
}

[[gnu::weak]] int getitimer(int which, itimerval* value) noexcept {
  const bool ours = which == ITIMER_REAL && process_alarm::is_borrowed();
  const int result = next_getitimer(which, value);
  if (ours && result == 0) {
    *value = {};
  }
  return result;
}

[[gnu::weak]] int sigaction(int signo, const struct sigaction* action,
                            struct sigaction* previous) noexcept {
  if (action != nullptr) {
    return may_set_disposition(signo) ? next_sigaction(signo, action, previous) : -1;
  }
  const bool ours = signo == SIGALRM && process_alarm::is_borrowed();
  const int result = next_sigaction(signo, action, previous);
  if (ours && result == 0 && previous != nullptr) {
    *previous = {};
  }
  return result;
}

[[gnu::weak]] sighandler_t signal(int signo, sighandler_t handler) noexcept {
  return set_handler(next_signal, signo, handler);
}

// What `signal` becomes in strict ISO C.
[[gnu::weak]] sighandler_t __sysv_signal(int signo, sighandler_t handler) noexcept {
  return set_handler(next_sysv_signal, signo, handler);
}

// The older ways, which inside the C library go past `sigaction`.
[[gnu::weak]] sighandler_t bsd_signal(int signo, sighandler_t handler) noexcept {
  return set_handler(next_signal, signo, handler);
}

[[gnu::weak]] sighandler_t ssignal(int signo, sighandler_t handler) noexcept {
  return set_handler(next_signal, signo, handler);
}

[[gnu::weak]] sighandler_t sysv_signal(int signo, sighandler_t handler) noexcept {
  return set_handler(next_sysv_signal, signo, handler);
}

[[gnu::weak]] sighandler_t sigset(int signo, sighandler_t handler) noexcept {
  return set_handler(next_sigset, signo, handler);
}

[[gnu::weak]] int sigignore(int signo) noexcept {
  return may_set_disposition(signo) ? next_sigignore(signo) : -1;
}

[[gnu::weak]] int siginterrupt(int signo, int interrupts) noexcept {
  return may_set_disposition(signo) ? next_siginterrupt(signo, interrupts) : -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Names for this file's own definitions, whichever ones the linkers choose. They are never called.
[[gnu::alias("execve")]] static decltype(::execve) own_execve;
[[gnu::alias("alarm")]] static decltype(::alarm) own_alarm;
[[gnu::alias("setitimer")]] static decltype(::setitimer) own_setitimer;
[[gnu::alias("sigaction")]] static decltype(::sigaction) own_sigaction;
[[gnu::alias("signal")]] static decltype(::signal) own_signal;

bool ioloop::diagnostics::libc_wrappers_are_in_force() noexcept {
  const auto is_first = [](const char* name, auto* own) {
    return ::dlsym(RTLD_DEFAULT, name) == reinterpret_cast<void*>(own);
  };
  return is_first("execve", own_execve) && is_first("alarm", own_alarm) &&
         is_first("setitimer", own_setitimer) && is_first("sigaction", own_sigaction) &&
         is_first("signal", own_signal);
}
