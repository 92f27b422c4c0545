// The C library's calls that need the alarm for the program. Each gives it back first, and then is
// the real call. The exec family is here because ITIMER_REAL survives it, and would kill the new
// program. A query sees the alarm unused, so that a program which saves and restores it does not
// restore ours. All are weak, so that a program may define its own.

#include "trigger/libc_wrappers.hpp"

#include <alloca.h>
#include <dlfcn.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>

#include "trigger/process_alarm.hpp"
#include "trigger/timer_signal.hpp"

namespace ioloop::diagnostics {
namespace {

// The C library's own version of a wrapped function.
template <class Function>
class Real {
 public:
  explicit constexpr Real(const char* name) : name_(name) {}

  Function* find() noexcept {
    if (function_ == nullptr) {
      function_ = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name_));
    }
    return function_;
  }

  template <class... Arguments>
  auto with_alarm(Arguments... arguments) noexcept {
    process_alarm::give_back();
    return find()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

using Strings = char* const*;
using SetHandler = sighandler_t(int, sighandler_t);

constinit Real<int(const char*, Strings, Strings)> real_execve("execve");
constinit Real<int(const char*, Strings, Strings)> real_execvpe("execvpe");
constinit Real<int(int, Strings, Strings)> real_fexecve("fexecve");
constinit Real<int(int, const char*, Strings, Strings, int)> real_execveat("execveat");
constinit Real<unsigned(unsigned)> real_alarm("alarm");
constinit Real<useconds_t(useconds_t, useconds_t)> real_ualarm("ualarm");
constinit Real<int(int, const itimerval*, itimerval*)> real_setitimer("setitimer");
constinit Real<int(int, itimerval*)> real_getitimer("getitimer");
constinit Real<int(int, const struct sigaction*, struct sigaction*)> real_sigaction("sigaction");
constinit Real<SetHandler> real_signal("signal");
constinit Real<SetHandler> real_sysv_signal("__sysv_signal");

// These calls are legal in a signal handler and after fork, where dlsym is not.
[[gnu::constructor]] void find_real_functions() {
  [](auto&... real) { (real.find(), ...); }(real_execve, real_execvpe, real_fexecve, real_execveat,
                                            real_alarm, real_ualarm, real_setitimer, real_getitimer,
                                            real_sigaction, real_signal, real_sysv_signal);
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

enum class Environment : std::uint8_t { inherited, follows };

int exec_list(decltype(real_execve)& real, const char* file, const char* first, va_list rest,
              Environment environment) {
  std::size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counted, const char*)) {
    ++count;
  }
  va_end(counted);

  auto* arguments = static_cast<const char**>(alloca(count * sizeof(char*)));
  arguments[0] = first;
  for (std::size_t i = 1; i < count; ++i) {
    arguments[i] = va_arg(rest, const char*);
  }
  return real.with_alarm(file, const_cast<Strings>(arguments),
                         environment == Environment::follows ? va_arg(rest, Strings) : environ);
}

}  // namespace

}  // namespace ioloop::diagnostics

using namespace ioloop::diagnostics;  // NOLINT(google-build-using-namespace)

// The C library's headers name the parameters with reserved words.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::weak]] int execve(const char* path, Strings argv, Strings envp) noexcept {
  return real_execve.with_alarm(path, argv, envp);
}

[[gnu::weak]] int execv(const char* path, Strings argv) noexcept {
  return real_execve.with_alarm(path, argv, environ);
}

[[gnu::weak]] int execvpe(const char* file, Strings argv, Strings envp) noexcept {
  return real_execvpe.with_alarm(file, argv, envp);
}

[[gnu::weak]] int execvp(const char* file, Strings argv) noexcept {
  return real_execvpe.with_alarm(file, argv, environ);
}

[[gnu::weak]] int fexecve(int fd, Strings argv, Strings envp) noexcept {
  return real_fexecve.with_alarm(fd, argv, envp);
}

[[gnu::weak]] int execveat(int fd, const char* path, Strings argv, Strings envp,
                           int flags) noexcept {
  return real_execveat.with_alarm(fd, path, argv, envp, flags);
}

[[gnu::weak]] int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(real_execve, path, first, rest, Environment::inherited);
  va_end(rest);
  return result;
}

[[gnu::weak]] int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(real_execve, path, first, rest, Environment::follows);
  va_end(rest);
  return result;
}

[[gnu::weak]] int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(real_execvpe, file, first, rest, Environment::inherited);
  va_end(rest);
  return result;
}

[[gnu::weak]] unsigned alarm(unsigned seconds) noexcept { return real_alarm.with_alarm(seconds); }

[[gnu::weak]] useconds_t ualarm(useconds_t delay, useconds_t interval) noexcept {
  return real_ualarm.with_alarm(delay, interval);
}

[[gnu::weak]] int setitimer(int which, const itimerval* value, itimerval* previous) noexcept {
  return which == ITIMER_REAL ? real_setitimer.with_alarm(which, value, previous)
                              : real_setitimer.find()(which, value, previous);
}

[[gnu::weak]] int getitimer(int which, itimerval* value) noexcept {
  const bool ours = which == ITIMER_REAL && process_alarm::is_borrowed();
  const int result = real_getitimer.find()(which, value);
  if (ours && result == 0) {
    *value = {};
  }
  return result;
}

[[gnu::weak]] int sigaction(int signo, const struct sigaction* action,
                            struct sigaction* previous) noexcept {
  if (action != nullptr) {
    return may_set_disposition(signo) ? real_sigaction.find()(signo, action, previous) : -1;
  }
  const bool ours = signo == SIGALRM && process_alarm::is_borrowed();
  const int result = real_sigaction.find()(signo, action, previous);
  if (ours && result == 0 && previous != nullptr) {
    *previous = {};
  }
  return result;
}

[[gnu::weak]] sighandler_t signal(int signo, sighandler_t handler) noexcept {
  return may_set_disposition(signo) ? real_signal.find()(signo, handler) : SIG_ERR;
}

// What `signal` becomes in strict ISO C.
[[gnu::weak]] sighandler_t __sysv_signal(int signo, sighandler_t handler) noexcept {
  return may_set_disposition(signo) ? real_sysv_signal.find()(signo, handler) : SIG_ERR;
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
