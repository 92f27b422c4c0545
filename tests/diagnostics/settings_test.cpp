#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace settings_test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

WITH_BOTH_TRIGGERS(Settings);

// What the watchdog changes in the process while it is on.
auto signal_state() {
  itimerval alarm{};
  ::syscall(SYS_getitimer, ITIMER_REAL, &alarm);
  std::string timers;
  std::getline(std::ifstream("/proc/self/timers"), timers, '\0');
  return std::tuple(test::thread_status(::gettid(), "SigCgt"),
                    test::thread_status(::gettid(), "SigIgn"),
                    test::thread_status(::gettid(), "SigBlk"), alarm.it_value.tv_sec, timers);
}

pid_t thread_named(std::string_view name) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const pid_t thread = std::stoi(task.path().filename());
    if (test::thread_status(thread, "Name") == name) {
      return thread;
    }
  }
  return 0;
}

TEST_P(Settings, TheTriggerIsTheOneAskedFor) {
  EXPECT_EQ(loop.blocking_trigger(), std::nullopt);
  test::run_callback(loop, [&] {
    watch(1h);
    itimerval alarm{};
    ::syscall(SYS_getitimer, ITIMER_REAL, &alarm);
    EXPECT_EQ(loop.blocking_trigger(), GetParam());
    EXPECT_EQ(alarm.it_value.tv_sec > 3000, GetParam() == ioloop::Trigger::itimer);
  });
}

TEST_P(Settings, TurningItOffPutsEverythingBack) {
  watch(0s);
  const long descriptors = test::count_entries("/proc/self/fd");
  test::run_callback(loop, [&] {
    const auto before = signal_state();
    watch(threshold);
    sleep();
    watch(1h);
    EXPECT_NE(signal_state(), before);
    watch(0s);
    EXPECT_EQ(signal_state(), before);
    test::compute_for(2 * threshold);
  });
  EXPECT_EQ(stalls.size(), 1);
  EXPECT_EQ(recoveries.size(), 1);
  EXPECT_EQ(test::count_entries("/proc/self/fd"), descriptors);
  test::wait_until([] { return test::count_entries("/proc/self/task") == 1; });
}

TEST_P(Settings, SoDoesTheEndOfStartEvenWithASignalPending) {
  const auto before = signal_state();
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  stall([&] { ::pthread_sigmask(SIG_BLOCK, &all, &previous), sleep(); });
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  EXPECT_EQ(signal_state(), before);
}

TEST_P(Settings, TheThresholdCanChangeWhileRunning) {
  watch(std::chrono::years(200));
  test::run_callback(loop, [&] {
    test::compute_for(2 * threshold);
    EXPECT_THAT(stalls.all(), IsEmpty());
    watch(threshold);
    sleep();
  });
  EXPECT_EQ(recoveries.wait_for(0).callbacks, 1);
}

TEST_P(Settings, APauseCoversSlowWorkAndThenEnds) {
  watch(200ms);
  ioloop::TimePoint resumed;
  test::run_callback(loop, [&] {
    {
      const auto pause = loop.pause_watchdog();
      {
        const auto nested = loop.pause_watchdog();
      }
      EXPECT_EQ(::usleep(400'000), 0);
      resumed = loop.time();
    }
    sleep();
  });
  EXPECT_GE(stalls.wait_for(0).began, resumed);
}

TEST_P(Settings, AnIdleLoopAndItsReporterStopWakingAltogether) {
  const std::jthread observer([&, thread = ::gettid()] {
    test::wait_until_at_rest(thread);
    for (const char* name : {"ioloop-recorder", "ioloop-reporter"}) {
      test::wait_until_at_rest(thread_named(name));
      // All but SIGKILL, SIGSTOP, the C library's two and the six faults.
      EXPECT_EQ(test::thread_status(thread_named(name), "SigBlk"), "fffffffe3ffbfa27");
    }
    loop.stop();
  });
  loop.start();
}

}  // namespace
}  // namespace settings_test
