// The program's own alarms and execs work as they would unwatched.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace alarm_test {
namespace {

using namespace std::chrono_literals;
using ioloop::Clock;
using ioloop::Trigger;
using ioloop::diagnostics::StackGap;

std::atomic<int> alarms{0};
void count_alarm(int /*signo*/) { ++alarms; }

void block_alarm() {
  sigset_t one{};
  ::sigaddset(&one, SIGALRM);
  ::pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

class Alarm : public testing::Test, public test::Watched {
 protected:
  // The program's 200 ms alarm comes once and on time, and stalls are reported all the while.
  void expect_both_work(const std::function<void()>& start_alarm) {
    const auto start = Clock::now();
    test::run_callback(loop, [&] { start_alarm(), sleep(); });
    loop.call_later(1ms, [&] {
      EXPECT_EQ(loop.blocking_trigger(), Trigger::thread_timer);
      test::wait_until([] { return alarms > 0; });
      loop.stop();
    });
    loop.start();
    EXPECT_GE(Clock::now() - start, 200ms);
    EXPECT_EQ(alarms, 1);
    EXPECT_EQ(stalls.wait_for(0).gap, StackGap::none);
    EXPECT_EQ(std::signal(SIGALRM, SIG_DFL), count_alarm);
  }

  static void start_own_alarm() {
    EXPECT_EQ(std::signal(SIGALRM, count_alarm), SIG_DFL);
    EXPECT_EQ(::ualarm(250'000, 0), 0);
  }
};

TEST_F(Alarm, SetBeforeTheLoopStartsIsLeftAlone) {
  start_own_alarm();
  expect_both_work([] {});
}

TEST_F(Alarm, SetInACallbackTakesOver) { expect_both_work(start_own_alarm); }

TEST_F(Alarm, SetOnAnotherThreadTakesOver) {
  expect_both_work([] { std::jthread{start_own_alarm}.join(); });
}

TEST_F(Alarm, EachWayToUseItFindsItUntouched) {
  const std::vector<std::function<void()>> uses{
      [] { EXPECT_EQ(::alarm(0), 0); },
      [] {
        const itimerval off{};
        itimerval previous{};
        ::setitimer(ITIMER_REAL, &off, &previous);
        EXPECT_EQ(previous.it_value.tv_usec, 0);
      },
      [] {
        const struct sigaction reset{};
        struct sigaction previous{};
        ::sigaction(SIGALRM, &reset, &previous);
        EXPECT_EQ(previous.sa_handler, SIG_DFL);
      },
      [] {
        for (int signo = 1; signo <= SIGRTMAX; ++signo) {
          std::signal(signo, SIG_DFL);
        }
      },
  };
  for (const auto& use : uses) {
    const auto report = stall([&] {
      EXPECT_EQ(loop.blocking_trigger(), Trigger::itimer);
      use();
      compute();
    });
    EXPECT_EQ(report.gap, StackGap::none);
  }
}

// By name, since some are deprecated or no longer declared.
template <class Function>
Function* c_function(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

TEST_F(Alarm, TheOlderWaysToSetAHandlerTakeItOverToo) {
  for (const char* name : {"bsd_signal", "ssignal", "sysv_signal", "sigset"}) {
    auto* const set = c_function<decltype(::signal)>(name);
    test::run_callback(loop, [&] {
      EXPECT_EQ(set(SIGALRM, count_alarm), SIG_DFL) << name;
      EXPECT_EQ(set(SIGRTMAX - 1, SIG_DFL), SIG_ERR) << name;
      ::alarm(0);
      EXPECT_EQ(std::signal(SIGALRM, SIG_DFL), count_alarm) << name;
    });
  }
  test::run_callback(loop, [&] {
    EXPECT_EQ(c_function<int(int, int)>("siginterrupt")(SIGALRM, 1), 0);
    EXPECT_EQ(loop.blocking_trigger(), Trigger::thread_timer);
  });
  test::run_callback(loop, [] { EXPECT_EQ(c_function<int(int)>("sigignore")(SIGALRM), 0); });
  EXPECT_EQ(std::signal(SIGALRM, SIG_DFL), SIG_IGN);
}

TEST_F(Alarm, LooksUnusedToAProgramThatWouldSaveAndRestoreIt) {
  test::run_callback(loop, [&] {
    struct sigaction action{};
    itimerval timer{};
    EXPECT_EQ(::sigaction(SIGALRM, nullptr, &action), 0);
    EXPECT_EQ(::getitimer(ITIMER_REAL, &timer), 0);
    EXPECT_EQ(action.sa_handler, SIG_DFL);
    EXPECT_EQ(timer.it_value.tv_usec, 0);
    EXPECT_EQ(loop.blocking_trigger(), Trigger::itimer);
  });
}

TEST_F(Alarm, WithNoHandlerStillEndsTheProcess) {
  const std::vector<std::function<void()>> causes{[] { ::ualarm(100'000, 0); },
                                                  [] { ::kill(::getpid(), SIGALRM); }};
  for (const auto& cause : causes) {
    const int status = test::run_in_child([&] {
      test::Watched child;
      child.loop.add_callback(cause);
      child.loop.start();
    });
    EXPECT_EQ(status, 128 + SIGALRM);
  }
}

TEST_F(Alarm, BlockedForSigwaitIsNotUsed) {
  block_alarm();
  test::run_callback(loop, [&] { EXPECT_EQ(loop.blocking_trigger(), Trigger::thread_timer); });
}

TEST_F(Alarm, ThatLandsOnAnotherThreadIsForwardedAndDoesNotWakeIt) {
  const std::jthread bystander([] {
    const auto start = Clock::now();
    EXPECT_EQ(::usleep(500'000), 0);
    EXPECT_GE(Clock::now() - start, 500ms);
  });
  test::run_callback(loop, [&] { block_alarm(), compute(); });
  EXPECT_EQ(stalls.wait_for(0).thread, ::gettid());
  EXPECT_EQ(stalls.wait_for(0).gap, StackGap::none);
}

TEST_F(Alarm, TheTimersSignalIsNotOneThatTheProgramUses) {
  std::signal(SIGRTMAX - 1, count_alarm);
  block_alarm();
  EXPECT_EQ(stall([&] { compute(); }).gap, StackGap::none);
  EXPECT_EQ(alarms, 0);
}

// The new program outlives the threshold, and exits with the code in its environment.
TEST(Exec, InAnyFormLeavesNoAlarmBehind) {
  static constexpr const char* script = "sleep 0.2; exit $CODE";
  std::array<const char*, 4> argument_list{"sh", "-c", script, nullptr};
  std::array<const char*, 2> variables{"CODE=4", nullptr};
  auto* const argv = const_cast<char**>(argument_list.data());
  auto* const envp = const_cast<char**>(variables.data());
  const std::vector<std::pair<int, std::function<void()>>> forms{
      {3, [&] { ::execl("/bin/sh", "sh", "-c", script, nullptr); }},
      {3, [&] { ::execlp("sh", "sh", "-c", script, nullptr); }},
      {4, [&] { ::execle("/bin/sh", "sh", "-c", script, nullptr, envp); }},
      {3, [&] { ::execv("/bin/sh", argv); }},
      {3, [&] { ::execvp("sh", argv); }},
      {4, [&] { ::execve("/bin/sh", argv, envp); }},
      {4, [&] { ::execvpe("sh", argv, envp); }},
      {4, [&] { ::fexecve(::open("/bin/sh", O_RDONLY), argv, envp); }},
      {4, [&] { ::execveat(AT_FDCWD, "/bin/sh", argv, envp, 0); }},
      {3, [&] { std::jthread([&] { ::execv("/bin/sh", argv); }).join(); }},
  };
  ::setenv("CODE", "3", 1);
  for (const auto& form : forms) {
    const int status = test::run_in_child([&] {
      test::Watched child;
      test::run_callback(child.loop, form.second);
    });
    EXPECT_EQ(status, form.first);
  }
}

}  // namespace
}  // namespace alarm_test
