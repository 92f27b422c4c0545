// The end of a process: a stall's report may still be in flight, and the lookout may be waiting.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "news.hpp"
#include "preload/inherited_settings.hpp"
#include "preload/thread_watch.hpp"
#include "trigger/next.hpp"

namespace ioloop::watch {
namespace {

using diagnostics::Next;

constinit Next<void(int)> next_exit("_exit");

[[gnu::constructor]] void find_next_exit_calls() { find_all(next_exit); }

bool has_living_children() noexcept {
  // Without WEXITED, zombies count as no children at all.
  siginfo_t child{};
  return ::syscall(SYS_waitid, P_ALL, 0L, &child, WSTOPPED | WNOHANG | WNOWAIT, nullptr) == 0;
}

[[gnu::destructor]] void say_farewell() noexcept {
  ThreadWatch::of_this_thread().before_exit();
  if (inherited_settings() != nullptr && inherited_settings()->command == ::getpid() &&
      !ThreadWatch::any_has_polled()) {
    tell_lookout(inherited_settings()->lookout,
                 has_living_children() ? News::daemonising : News::ending);
  }
}

[[noreturn]] void exit_at_once(int status) noexcept {
  say_farewell();
  next_exit(status);
  __builtin_unreachable();
}

}  // namespace
}  // namespace ioloop::watch

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void _exit(int status) { ioloop::watch::exit_at_once(status); }
void _Exit(int status) noexcept { ioloop::watch::exit_at_once(status); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // extern "C"
