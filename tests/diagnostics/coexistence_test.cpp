// The program's own children, exceptions and threads work as they would unwatched.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include <spdlog/logger.h>

#include <ioloop/diagnostics/signal_status.hpp>

#include "capture/unwinder.hpp"
#include "fork.hpp"
#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace coexistence_test {
namespace {

using namespace std::chrono_literals;
using ioloop::IOLoop;
using ioloop::diagnostics::StackGap;
using testing::HasSubstr;

WITH_BOTH_TRIGGERS(Coexistence);

TEST_P(Coexistence, AFailedExecLeavesTheLoopWatched) {
  const auto report = stall([&] {
    EXPECT_EQ(::execl("/no/such/program", "x", nullptr), -1);
    EXPECT_EQ(errno, ENOENT);
    compute();
  });
  EXPECT_EQ(report.gap, StackGap::none);
}

TEST_P(Coexistence, ChildrenInheritNoDescriptorOrSignalState) {
  const auto look = [] {
    std::FILE* shell =
        ::popen("sleep 0.1; ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status", "re");
    const std::string text = test::read_to_end(ioloop::FileDescriptor(::dup(::fileno(shell))));
    EXPECT_EQ(::pclose(shell), 0);
    return text;
  };
  const std::string before = look();
  test::run_callback(loop, [&] {
    sleep();
    EXPECT_EQ(look(), before);
    EXPECT_EQ(loop.blocking_trigger(), GetParam());
  });
}

TEST_P(Coexistence, AForkedChildHasDefaultSignalsAndMayWatchItsOwnLoop) {
  test::run_callback(loop, [&] {
    const int status = test::run_in_child([&] {
      for (const int signo : {SIGALRM, SIGRTMAX - 1}) {
        EXPECT_FALSE(ioloop::diagnostics::SignalStatus::read(::getpid()).caught.contains(signo));
      }
      test::Watched own(GetParam());
      const auto report = own.stall([&] {
        EXPECT_EQ(own.loop.blocking_trigger(), GetParam());
        own.compute();
      });
      EXPECT_THAT(to_string(report), HasSubstr("guilty line: watched.cpp"));
    });
    EXPECT_EQ(status, 0);
  });
}

TEST(Fork, WaitsForTheReporterToLeaveTheLogger) {
  std::atomic<bool> logging{false};
  const auto logger = test::logger_calling([&](const std::string&) {
    logging = true;
    std::this_thread::sleep_for(20ms);
  });
  IOLoop loop({.logger = logger});
  loop.set_blocking_log_threshold(1ms);
  test::run_callback(loop, [&] {
    test::wait_until([&] { return logging.load(); });
    EXPECT_EQ(test::run_in_child([&] { logger->info("the sink's lock is free"); }), 0);
  });
}

// As when a garbage collector has stopped a thread in its fork, and now signals the others.
TEST(Fork, InProgressLeavesAThreadThatStartsAWatchItsSignals) {
  static std::atomic<int> answers{0};
  std::signal(SIGUSR1, [](int) { ++answers; });
  ioloop::diagnostics::capture_gate.close({});
  std::atomic<pid_t> id{0};
  std::thread starter([&] {
    id = ::gettid();
    const ioloop::diagnostics::Unwinder unwinder;
  });
  test::wait_until([&] {
    return id != 0 && ioloop::diagnostics::SignalStatus::read(id).blocked.contains(SIGUSR1);
  });
  ::pthread_kill(starter.native_handle(), SIGUSR1);
  test::wait_until([] { return answers > 0; });
  ioloop::diagnostics::capture_gate.open();
  starter.join();
  EXPECT_EQ(answers, 1);
}

TEST_P(Coexistence, ExceptionsStayWithTheCompilersUnwinder) {
  stall([&] { compute(); });
  Dl_info provider{};
  ASSERT_NE(::dladdr(::dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &provider), 0);
  EXPECT_THAT(provider.dli_fname, testing::Not(HasSubstr("libunwind")));
}

TEST_P(Coexistence, CancellingAThreadInAFinishedCallRunsItsDestructors) {
  const auto token = std::make_shared<int>();
  loop.add_callback([&] {
    const auto held = token;  // NOLINT(performance-unnecessary-copy-initialization)
    ::sleep(1000);
  });
  std::thread thread([&] { loop.start(); });
  stalls.wait_for(0);
  ::pthread_cancel(thread.native_handle());
  thread.join();
  EXPECT_EQ(token.use_count(), 1);
  recoveries.wait_for(0);
}

WITH_BOTH_TRIGGERS(Stacks);

// The bytes at the top of `stack` that are no longer zero.
__attribute__((no_sanitize("address"))) std::size_t depth_used(const std::vector<char>& stack) {
  const char* byte = stack.data();
  const char* const end = byte + stack.size();
  while (byte != end && *byte == 0) {
    ++byte;
  }
  return static_cast<std::size_t>(end - byte);
}

TEST_P(Stacks, ACaptureLeavesAFibresStackAlone) {
  static const std::atomic<bool>* done = nullptr;
  done = &reported;
  std::vector<char> stack(65536);
  const auto report = stall([&] {
    ucontext_t caller{};
    ucontext_t fibre{};
    ::getcontext(&fibre);
    fibre.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
    fibre.uc_link = &caller;
    const auto spin = [] {
      while (!*done) {
      }
    };
    ::makecontext(&fibre, +spin, 0);
    ::swapcontext(&caller, &fibre);
  });
  EXPECT_THAT(to_string(report), HasSubstr("guilty line: coexistence_test.cpp"));
  EXPECT_LT(depth_used(stack), 1024);
}

TEST_P(Stacks, TheProgramsAlternateStackTakesOnlyTheKernelsFrame) {
  std::vector<char> stack(65536);
  const stack_t own{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  stack_t before{};
  stack_t after{};
  ::sigaltstack(&own, &before);
  const auto report = stall([&] { sleep(); });
  ::sigaltstack(&before, &after);
  EXPECT_EQ(report.gap, StackGap::none);
  EXPECT_EQ(after.ss_sp, own.ss_sp);
  EXPECT_LT(depth_used(stack), ::sysconf(_SC_MINSIGSTKSZ) + 512);
}

TEST_P(Stacks, AnAlternateStackThatARuntimeMayHaveAdoptedStays) {
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  stack_t before{};
  stack_t after{};
  ::sigaltstack(&none, &before);
  stall([&] { compute(); });
  ::sigaltstack(&before, &after);
  EXPECT_EQ(after.ss_flags, 0);
}

}  // namespace
}  // namespace coexistence_test
