#include "preload/thread_watch.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/user.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <string>

#include <ioloop/diagnostics/thread_sanitizer.hpp>

#include "capture/memory.hpp"
#include "news.hpp"
#include "no_cancellation.hpp"
#include "preload/inherited_settings.hpp"
#include "preload/keeper.hpp"
#include "preload/signal_wrappers.hpp"
#include "trigger/side_stack.hpp"
#include "trigger/timer_signal.hpp"

namespace ioloop::watch {
namespace {

// The default model for thread-local storage may allocate on first use.
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadWatch this_thread;

constinit std::atomic_flag lookout_told;
constinit std::atomic_flag failure_told;

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Without `pthread_getattr_np`, which takes locks. A thread's descriptor lies at the top of its
// stack, and a guard page or a gap lies between that and any other.
bool is_roomy_thread_stack(std::uintptr_t address) noexcept {
  constexpr std::uintptr_t deepest = std::uintptr_t{1} << 20;
  constexpr std::uintptr_t room = std::uintptr_t{48} << 10;
  if (::getauxval(AT_RANDOM) - address < deepest) {
    return true;  // The first thread's, which grows.
  }
  const std::uintptr_t top = ::pthread_self();
  bool unbroken = top - address < deepest;
  for (std::uintptr_t page = address - room; unbroken && page < top; page += PAGE_SIZE) {
    std::byte any{};
    unbroken = diagnostics::read_object(page, any);
  }
  return unbroken;
}

void sound_all_clear() noexcept {
  if (inherited_settings() != nullptr && !lookout_told.test_and_set()) {
    const KeepErrno keep_errno;
    tell_lookout(inherited_settings()->lookout, News::all_clear);
  }
}

}  // namespace

ThreadWatch& ThreadWatch::of_this_thread() noexcept { return this_thread; }

bool ThreadWatch::any_has_polled() noexcept { return lookout_told.test(); }

TimePoint ThreadWatch::before_poll() noexcept {
  if (state_ != State::watched) [[unlikely]] {
    sound_all_clear();
    return {};
  }
  const TimePoint now = Clock::now();
  note_end(now);
  reports_->watchdog().before_poll();
  return now;
}

void ThreadWatch::after_poll(int epoll, int result) noexcept {
  const KeepErrno keep_errno;
  const bool first = state_ == State::fresh && (result >= 0 || errno == EINTR);
  if (first) [[unlikely]] {
    start();
  }
  if (state_ != State::watched) {
    return;
  }
  reports_->pause().reset();
  const TimePoint now = Clock::now();
  if (first) [[unlikely]] {
    reports_->set_first_stretch(now);
  }
  epoll_ = epoll;
  overdue_at_ = now + allowed_;
  reports_->watchdog().after_poll(now);
  reports_->watchdog().activity().rename({.kind = diagnostics::Work::foreign, .where = {}});
}

void ThreadWatch::before_close(int fd) noexcept {
  if (fd == epoll_) [[unlikely]] {
    rest();
  }
}

void ThreadWatch::before_exit() noexcept {
  rest();
  Keeper::before_exit();
}

void ThreadWatch::step_aside() noexcept {
  // Our own watchdog announces itself like any other.
  if (state_ == State::starting || state_ == State::finished || inherited_settings() == nullptr) {
    return;
  }
  const KeepErrno keep_errno;
  const diagnostics::NoCancellation no_cancellation;
  sound_all_clear();
  finish();
  complain("is left to the program's own stall detector");
}

void ThreadWatch::start() noexcept {
  if (inherited_settings() == nullptr) {
    return;
  }
  const diagnostics::NoCancellation no_cancellation;
  const auto caller = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  bool has_room = false;
  {
    // The caller may be on a small fibre. The program's handlers must not find themselves
    // elsewhere.
    const HeldSignals held;
    const diagnostics::AddressRange stack = diagnostics::map_side_stack();
    if (stack.end == 0) {
      return;
    }
    diagnostics::call_on_stack(stack.end, [&] {
      has_room = is_roomy_thread_stack(caller);
      if (!has_room) {
        set_up();
      }
    });
    diagnostics::unmap_side_stack(stack);
  }
  // Better, since it takes the C library's locks, which a thread that a garbage collector has
  // stopped may hold while the collector waits for this one to answer its signal.
  if (has_room) {
    set_up();
  }
}

[[gnu::noinline]] void ThreadWatch::set_up() noexcept {
  state_ = State::starting;
  try {
    if (diagnostics::under_thread_sanitizer()) {
      throw std::runtime_error("ThreadSanitizer would take the watchdog's work for races");
    }
    // A key rather than a thread_local's destructor, which the main thread's pthread_exit skips.
    static const pthread_key_t thread_end = [] {
      pthread_key_t key{};
      if (::pthread_key_create(&key, [](void*) { this_thread.finish(); }) != 0 ||
          ::pthread_atfork(nullptr, nullptr, [] { this_thread = {}; }) != 0 ||
          std::atexit([] { this_thread.before_exit(); }) != 0) {
        throw std::runtime_error("there is no room for its hooks at fork and exit");
      }
      return key;
    }();
    ::pthread_setspecific(thread_end, this);
    process_ = ::getpid();
    reports_ = &Keeper::of_this_process().admit();
    reports_->watchdog().attach();
    signal_ = diagnostics::TimerSignal::number();
    const Duration threshold(inherited_settings()->threshold_ns);
    allowed_ = threshold + threshold / 16;
    state_ = State::watched;
  } catch (const std::exception& error) {
    finish();
    if (!failure_told.test_and_set()) {
      complain("runs unwatched: ", error.what());
    }
  }
}

void ThreadWatch::finish() noexcept try {
  ThreadReports* reports = reports_;
  const bool ours = reports != nullptr && process_ == ::getpid();
  *this = {};
  state_ = State::finished;
  if (ours) {
    const diagnostics::NoCancellation no_cancellation;
    reports->watchdog().detach();
    Keeper::of_this_process().dismiss(*reports);
  }
} catch (const std::exception&) {
  return;  // Out of memory. The watchdog is detached, and stays idle.
}

void ThreadWatch::rest() noexcept {
  // The child of a vfork sees this thread's memory.
  if (state_ == State::watched && !reports_->pause() && process_ == ::getpid()) {
    const KeepErrno keep_errno;
    note_end(Clock::now());
    reports_->pause().emplace(reports_->watchdog());
  }
}

void ThreadWatch::note_end(TimePoint now) noexcept {
  if (now > overdue_at_) [[unlikely]] {
    reports_->expect_report(now);
  }
  overdue_at_ = TimePoint::max();
}

}  // namespace ioloop::watch

/// A watchdog in the program calls this on the thread that it is about to watch. Two detectors
/// would each cut short the call that the other is finishing.
extern "C" void ioloop_watch_step_aside() noexcept {
  ioloop::watch::ThreadWatch::of_this_thread().step_aside();
}

/// For a thread of ioloop's that is about to take a table of descriptors of its own, in which the
/// log's would be missing.
extern "C" void ioloop_watch_ignore_thread() noexcept {
  ioloop::watch::ThreadWatch::of_this_thread().finish();
}
