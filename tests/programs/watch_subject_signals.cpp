// Programs with signals of their own, and calls that ours interrupts.

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <mutex>
#include <set>
#include <thread>

#include "watch_subject.hpp"

namespace subject {
namespace {

using namespace std::chrono_literals;

// The watchdog's timer fires in each of these waits.
void waits() {
  Epoll epoll;
  sigset_t none;
  ::sigemptyset(&none);
  const auto sleeps_through = [&](auto wait) {
    epoll.wait();
    const auto start = Clock::now();
    errno = EDOM;
    check(wait() == 0 && errno == EDOM && Clock::now() - start >= 80ms);
  };
  const timespec timeout{.tv_sec = 0, .tv_nsec = 80'000'000};
  const bool has_pwait2 = ::epoll_pwait2(epoll.fd, &epoll.event, 1, &timeout, nullptr) == 0;
  sleeps_through([&] { return epoll.wait(80); });
  for (const sigset_t* mask : std::array<const sigset_t*, 2>{nullptr, &none}) {
    sleeps_through([&] { return ::epoll_pwait(epoll.fd, &epoll.event, 1, 80, mask); });
    if (has_pwait2) {
      sleeps_through([&] { return ::epoll_pwait2(epoll.fd, &epoll.event, 1, &timeout, mask); });
    }
  }
  check(::epoll_wait(-1, &epoll.event, 1, 0) == -1 && errno == EBADF);

  // The program's own signal still ends a wait that ours has interrupted.
  std::signal(SIGALRM, [](int) {});
  ::ualarm(100'000, 100'000);
  check(epoll.wait(-1) == -1 && errno == EINTR);
  sigset_t mask;
  ::sigprocmask(SIG_BLOCK, nullptr, &mask);
  check(::sigismember(&mask, SIGALRM) == 0);
}

// The timer fires between stretches, in a call that is not the poll.
void sleeps_in_a_handler() {
  Epoll epoll;
  epoll.wait();
  std::signal(SIGALRM, [](int) { stall(); });
  ::ualarm(10'000, 0);
  epoll.wait(1000);
}

void waits_for_a_signal() {
  sigset_t one;
  ::sigemptyset(&one);
  ::sigaddset(&one, SIGRTMAX - 1);
  ::sigprocmask(SIG_BLOCK, &one, nullptr);
  Epoll().wait();
  ::kill(::getpid(), SIGRTMAX - 1);
  const timespec timeout{.tv_sec = 1, .tv_nsec = 0};
  check(::sigtimedwait(&one, nullptr, &timeout) == SIGRTMAX - 1);
}

// The stall is beneath one of the library's wrappers.
void stalls_in_a_wrapper() {
  sigset_t none;
  ::sigemptyset(&none);
  const timespec timeout{.tv_sec = 0, .tv_nsec = 150'000'000};
  Epoll().wait();
  ::sigtimedwait(&none, nullptr, &timeout);
}

void takes_all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  const int signals = ::signalfd(-1, &all, 0);
  Epoll epoll;
  epoll.event.events = EPOLLIN;
  ::epoll_ctl(epoll.fd, EPOLL_CTL_ADD, signals, &epoll.event);
  epoll.wait();
  for (int signo = SIGRTMIN; signo <= SIGRTMAX; ++signo) {
    check(std::signal(signo, SIG_DFL) == SIG_DFL);
    // By name, since some are deprecated or no longer declared.
    for (const char* name : {"bsd_signal", "ssignal", "sysv_signal", "sigset"}) {
      auto* set = reinterpret_cast<decltype(&::signal)>(::dlsym(RTLD_DEFAULT, name));
      check(set(signo, SIG_DFL) == SIG_DFL);
    }
  }
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  check(epoll.wait(80) == 0);
  compute();
  epoll.wait();
  const timespec timeout{.tv_sec = 0, .tv_nsec = 80'000'000};
  check(::sigtimedwait(&all, nullptr, &timeout) == -1 && errno == EAGAIN);
}

// As a garbage collector does, it stops threads with a signal wherever they are, and waits for all
// to answer. The threads come, poll once, and go.
void stops_the_world() {
  static std::atomic<bool> stopping;
  static std::atomic<std::size_t> stopped;
  std::signal(SIGPWR, [](int) {
    for (++stopped; stopping;) {
      ::sched_yield();
    }
    --stopped;
  });
  std::mutex mutex;
  std::set<pthread_t> known;
  const auto as_known = [&](const auto& work) {
    const auto set_known = [&](bool is) {
      const std::scoped_lock lock(mutex);
      is ? static_cast<void>(known.insert(::pthread_self()))
         : static_cast<void>(known.erase(::pthread_self()));
    };
    set_known(true);
    work();
    set_known(false);
  };
  std::atomic<int> left{200};
  const auto start_pollers = [&] {
    as_known([&] {
      while (--left > 0) {
        std::thread([&] { as_known([] { Epoll().wait(); }); }).join();
      }
    });
  };
  const std::jthread one(start_pollers);
  const std::jthread another(start_pollers);
  for (; left > 0; std::this_thread::sleep_for(500us)) {
    const std::scoped_lock lock(mutex);
    stopping = true;
    for (const pthread_t thread : known) {
      ::pthread_kill(thread, SIGPWR);
    }
    while (stopped < known.size()) {
      ::sched_yield();
    }
    for (stopping = false; stopped > 0;) {
      ::sched_yield();
    }
  }
}

// As under Valgrind.
void lacks_restart_syscall() {
  std::array<sock_filter, 4> rules{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_restart_syscall},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | ENOSYS},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  Epoll().stall_once();
}

}  // namespace

Programs signal_programs() {
  return {
      {"waits", waits},
      {"sleeps-in-a-handler", sleeps_in_a_handler},
      {"waits-for-a-signal", waits_for_a_signal},
      {"stalls-in-a-wrapper", stalls_in_a_wrapper},
      {"takes-all-signals", takes_all_signals},
      {"lacks-restart-syscall", lacks_restart_syscall},
      {"stops-the-world", stops_the_world},
  };
}

}  // namespace subject
