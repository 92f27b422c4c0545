#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include <spdlog/logger.h>
#include <spdlog/sinks/null_sink.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <ioloop/diagnostics/logging.hpp>

#include "support/loop_test.hpp"
#include "support/system.hpp"

namespace actions_test {
namespace {

using namespace std::chrono_literals;
using ioloop::IOLoop;
using ioloop::StallReport;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

TEST(Actions, BadSettingsAreRefused) {
  IOLoop loop;
  EXPECT_THROW(loop.set_blocking_signal_threshold(1s, nullptr), std::invalid_argument);
  EXPECT_THROW(loop.set_blocking_log_threshold(-1s), std::invalid_argument);
  EXPECT_THROW(ioloop::log_stack({}), std::invalid_argument);
}

TEST(Actions, ALoggerWithASingleThreadedSinkIsRefused) {
  using namespace spdlog::sinks;  // NOLINT(google-build-using-namespace)
  std::ostringstream text;
  const auto logger = std::make_shared<spdlog::logger>("mine", std::make_shared<stderr_sink_mt>());
  IOLoop loop({.logger = logger});
  const auto refused = testing::ThrowsMessage<std::invalid_argument>(HasSubstr("_mt"));
  for (const spdlog::sink_ptr& sink : std::vector<spdlog::sink_ptr>{
           std::make_shared<ostream_sink_st>(text), std::make_shared<stdout_sink_st>(),
           std::make_shared<stderr_color_sink_st>()}) {
    logger->sinks().push_back(sink);
    EXPECT_THAT([&] { IOLoop({.logger = logger}); }, refused);
    EXPECT_THAT([&] { loop.set_blocking_log_threshold(1s); }, refused);
    logger->sinks().pop_back();
  }
  logger->sinks().push_back(std::make_shared<null_sink_mt>());
  EXPECT_NO_THROW(IOLoop({.logger = logger}));
}

TEST(Actions, DestructionDeliversReportsInFlight) {
  const test::CapturedLog log;
  {
    IOLoop loop({.logger = log.logger});
    const auto slow = [](const StallReport& report) {
      std::this_thread::sleep_for(200ms);
      ioloop::log_stack(report);
    };
    loop.set_blocking_signal_threshold(1ms, slow, {.delivery_timeout = test::patience});
    test::run_callback(loop, [] { test::compute_for(50ms); });
  }
  EXPECT_THAT(log.lines->all(),
              ElementsAre(StartsWith("IOLoop blocked for"), StartsWith("IOLoop resumed after")));
}

TEST(Actions, OneThatHangsHoldsUpNeitherTheLoopNorItsDestruction) {
  const auto calls = std::make_shared<test::SharedList<int>>();
  std::promise<void> release;
  {
    IOLoop loop;
    const auto hang = [calls, released = release.get_future().share()](const StallReport&) {
      calls->add(0);
      released.wait();
    };
    loop.set_blocking_signal_threshold(100us, hang, {.delivery_timeout = 50ms});
    test::run_callback(loop, [&] { calls->wait_for(0); });
    for (int i = 0; i < 600; ++i) {  // More than the queue holds.
      test::run_callback(loop, [] { test::compute_for(300us); });
    }
  }
  release.set_value();
  test::wait_until([&] { return calls.use_count() == 1; });
  EXPECT_EQ(calls->size(), 1);
}

TEST(Actions, ASlowOneDoesNotMakeAStallThatHasEndedLookLong) {
  const test::CapturedLog log;
  IOLoop loop({.logger = log.logger});
  const auto slow = [](const StallReport& report) {
    std::this_thread::sleep_for(600ms);
    ioloop::log_stack(report);
  };
  loop.set_blocking_signal_threshold(20ms, slow, {.delivery_timeout = test::patience});
  for (int i = 0; i < 3; ++i) {
    test::run_callback(loop, [] { ::usleep(40'000); });
  }
  loop.set_blocking_log_threshold(0s);
  EXPECT_THAT(log.lines->all(), testing::Not(testing::Contains(HasSubstr("still blocked"))));
  EXPECT_THAT(log.lines->all(), testing::Contains(StartsWith("IOLoop resumed")));
}

TEST(Actions, TheDefaultLogReportsALoopThatIsStuckLoggingToAFullPipe) {
  const auto hang = [] {
    const test::Ends unread = test::make_pipe();
    ::dup2(unread.far.get(), STDOUT_FILENO);
    IOLoop loop;
    loop.set_blocking_signal_threshold(100ms, ioloop::abort_on_stall);
    spdlog::logger console("", std::make_shared<spdlog::sinks::stdout_sink_mt>());
    test::run_callback(loop, [&] { console.info(std::string(1 << 20, 'x')); });
  };
  EXPECT_EXIT(hang(), testing::KilledBySignal(SIGABRT), "IOLoop blocked for");
}

TEST(Actions, WhatAStuckLogHoldsIsWrittenOnceAndAtTheLatestAsItGoes) {
  test::Ends pipe = test::make_pipe();
  std::string filler(static_cast<std::size_t>(::fcntl(pipe.far.get(), F_GETPIPE_SZ)), '.');
  test::write_text(pipe.far, filler);
  auto logger = ioloop::diagnostics::make_logger("test", pipe.far.get());
  logger->set_pattern("%v");
  logger->info("held");
  logger->info("dropped");
  ASSERT_EQ(::read(pipe.near.get(), filler.data(), filler.size()), std::ssize(filler));
  EXPECT_EQ(test::run_in_child([&] { logger->info("child"); }), 0);
  logger.reset();
  pipe.far.reset();
  EXPECT_EQ(test::read_to_end(pipe.near),
            "child\nheld\n1 messages were dropped while this log was not being read\n");
}

TEST(Actions, AnExceptionFromOneIsLogged) {
  const test::CapturedLog log;
  IOLoop loop({.logger = log.logger});
  loop.set_blocking_signal_threshold(1ms, [](const StallReport&) { throw std::range_error("oh"); });
  test::run_callback(loop, [&] { log.lines->wait_for(0); });
  EXPECT_EQ(log.lines->wait_for(0), "Exception in the stall action: std::range_error: oh");
}

TEST(Actions, AFaultInOneReachesTheProgramsCrashHandler) {
  const auto crash = [] {
    std::signal(SIGILL, [](int) { ::_exit(7); });
    IOLoop loop;
    loop.set_blocking_signal_threshold(1ms, [](const StallReport&) { __builtin_trap(); });
    test::run_callback(loop, ::pause);
  };
  EXPECT_EXIT(crash(), testing::ExitedWithCode(7), "");
}

TEST(Actions, AbortOnStallReportsALoopThatNeverReturns) {
  const auto hang = [] {
    IOLoop loop;
    loop.set_blocking_signal_threshold(10ms, ioloop::abort_on_stall);
    test::run_callback(loop, ::pause);
  };
  EXPECT_EXIT(hang(), testing::KilledBySignal(SIGABRT), "\\[warning\\] IOLoop blocked for");
}

TEST(Actions, AbortOnStallEndsALoopThatIsStuckInTheLogger) {
  const auto hang = [] {
    IOLoop loop({.logger = test::logger_calling([](const std::string&) { ::pause(); })});
    loop.set_blocking_signal_threshold(10ms, ioloop::abort_on_stall);
    test::run_callback(loop, [&] { loop.logger().info("stuck"); });
  };
  EXPECT_EXIT(hang(), testing::KilledBySignal(SIGABRT), "");
}

}  // namespace
}  // namespace actions_test
