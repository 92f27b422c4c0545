// Where a long stall went: its samples, the notices that it goes on, and the history.

#include <alloca.h>
#include <grp.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include <spdlog/logger.h>

#include "report/probe.hpp"
#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace sampling_test {
namespace {

using namespace std::chrono_literals;
using ioloop::Clock;
using ioloop::Duration;
using ioloop::Recovery;
using ioloop::StallReport;
using ioloop::diagnostics::StallHistory;
using ioloop::diagnostics::StallSummary;
using ioloop::diagnostics::Watchdog;
using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Holds the loop in one place or another, until a thread of the test lets it go.
class Gate {
 public:
  [[gnu::noinline]] void spin() {
    while (!open_) {
    }
    pass();
  }

  [[gnu::noinline]] void block_in_read() {
    char byte = 0;
    EXPECT_EQ(::read(pipe_.near.get(), &byte, 1), 1);
    open_ = false;
  }

  [[gnu::noinline]] void block_in_poll() {
    pollfd entry{.fd = pipe_.near.get(), .events = POLLIN, .revents = 0};
    EXPECT_EQ(::poll(&entry, 1, -1), 1);
    pass();
  }

  // The handler could not finish this one.
  [[gnu::noinline]] void block_in_raw_call() {
    pollfd entry{.fd = pipe_.near.get(), .events = POLLIN, .revents = 0};
    EXPECT_EQ(::syscall(SYS_poll, &entry, 1, -1), 1);
    pass();
  }

  [[gnu::noinline]] void block_with_frame_pointer() {
    auto* entry = static_cast<pollfd*>(alloca(sizeof(pollfd) * entries_));
    *entry = {.fd = pipe_.near.get(), .events = POLLIN, .revents = 0};
    EXPECT_EQ(::poll(entry, 1, -1), 1);
    pass();
  }

  void open() {
    open_ = true;
    test::write_text(pipe_.far, "x");
  }

 private:
  void pass() {
    char byte = 0;
    EXPECT_EQ(::read(pipe_.near.get(), &byte, 1), 1);
    open_ = false;
  }

  test::Ends pipe_ = test::make_pipe();
  std::atomic<bool> open_{false};
  std::atomic<std::size_t> entries_{1};
};

Duration time_in_stacks(const StallSummary& summary) {
  Duration sum{};
  for (const auto& stack : summary.stacks) {
    sum += stack.time;
  }
  return sum;
}

class Sampling : public test::TriggerTest {
 protected:
  Sampling() {
    watch_with(
        [this](const StallReport& report) { ioloop::log_stack(report), stalls.add(report); });
  }
  ~Sampling() override { watch(0s); }

  void watch_with(ioloop::StallAction action) {
    loop.set_blocking_signal_threshold(
        limit, std::move(action),
        {.trigger = GetParam(),
         .on_resume = [this](const Recovery& recovery) { recoveries.add(recovery); },
         .delivery_timeout = test::patience,
         .shared_history = history});
  }

  void wait_until_seen_in(const std::string& function) const {
    test::wait_until([&] {
      const auto current = history->summary().current;
      return current && to_string(*current).find(function) != std::string::npos;
    });
  }

  // Opens the gate each time that the loop has been seen in the next of these.
  std::jthread follow(const std::vector<std::string>& functions) {
    return std::jthread([this, functions] {
      for (const std::string& function : functions) {
        wait_until_seen_in(function);
        gate.open();
      }
    });
  }

  [[nodiscard]] std::vector<std::string> notices() const {
    std::vector<std::string> lines = log.lines->all();
    std::erase_if(lines, [](const auto& line) { return !line.starts_with("IOLoop still"); });
    return lines;
  }

  // Long enough for a loaded machine to cause no stall of its own.
  static constexpr Duration limit = 200ms;
  std::shared_ptr<StallHistory> history = std::make_shared<StallHistory>();
  Gate gate;
};

INSTANTIATE_TEST_SUITE_P(, Sampling,
                         testing::Values(ioloop::Trigger::itimer, ioloop::Trigger::thread_timer),
                         test::trigger_name);

TEST_P(Sampling, SeesAStallMoveAndSaysWhereItsTimeWent) {
  const std::jthread guide = follow({"block_in_poll", "Gate::spin", "block_in_read"});
  test::run_callback(loop, [&] { gate.block_in_poll(), gate.spin(), gate.block_in_read(); });
  const Recovery recovery = recoveries.wait_for(0);
  EXPECT_EQ(stalls.size(), 1);
  EXPECT_THAT(log.lines->all().back(),
              AllOf(StartsWith("IOLoop resumed after"),
                    ContainsRegex("\n  about [0-9.]+ ms computing, in [^\n]*Gate::spin"),
                    ContainsRegex("ms waiting in a system call .read., in [^\n]*block_in_read")));
  Duration in_places{};
  for (const auto& spent : recovery.places) {
    in_places += spent.time;
  }
  EXPECT_EQ(in_places, recovery.duration);

  const StallSummary summary = history->summary();
  EXPECT_EQ(summary.count, 1);
  EXPECT_EQ(summary.total, recovery.duration);
  EXPECT_EQ(time_in_stacks(summary), recovery.duration);
  ASSERT_EQ(summary.sites.size(), 1);
  EXPECT_EQ(summary.sites[0].worst, recovery.duration);
  EXPECT_THAT(to_folded(summary.stacks),
              AllOf(StartsWith("a callback added at sampling_test.cpp:"),
                    ContainsRegex(":Gate::spin[ ;]"), HasSubstr(":Gate::block_in_read;"),
                    Not(HasSubstr("ioloop::")), Not(HasSubstr(";main;"))));
}

TEST_P(Sampling, SendsNoSignalToACallThatCouldNotBeFinished) {
  const std::jthread guide([&] {
    wait_until_seen_in("block_in_read");
    gate.open();
    wait_until_seen_in("block_in_raw_call");
    std::this_thread::sleep_for(200ms);
    gate.open();
  });
  test::run_callback(loop, [&] { gate.block_in_read(), gate.block_in_raw_call(); });
}

TEST_P(Sampling, LeavesASleeperAloneAndGoesOnCounting) {
  for (const auto block : {&Gate::block_in_poll, &Gate::block_in_read}) {
    const std::jthread guide([&, thread = ::gettid()] {
      wait_until_seen_in("Gate::block_in");
      const Duration before = history->summary().total;
      test::wait_until_at_rest(thread);
      EXPECT_EQ(test::thread_status(thread, "SigPnd"), "0000000000000000");
      EXPECT_GE(history->summary().total, before + 400ms);
      gate.open();
    });
    test::run_callback(loop, [&] { (gate.*block)(); });
  }
}

TEST_P(Sampling, GetsAWholeStackThroughAFramePointer) {
  const std::jthread guide([&] {
    wait_until_seen_in("block_in_read");
    gate.open();
    wait_until_seen_in("block_with_frame_pointer");
    EXPECT_THAT(to_string(history->summary().current.value()), HasSubstr(" main"));
    gate.open();
  });
  test::run_callback(loop, [&] { gate.block_in_read(), gate.block_with_frame_pointer(); });
}

TEST_P(Sampling, CutsNoCallShortAmongManySamples) {
  const test::Ends pipe = test::make_pipe();
  const std::jthread reader([&] { test::read_to_end(pipe.near); });
  const std::string block(1 << 18, 'x');
  test::run_callback(loop, [&] {
    for (const auto end = Clock::now() + 1500ms; Clock::now() < end;) {
      test::compute_for(300us);
      const auto start = Clock::now();
      EXPECT_EQ(::usleep(200), 0);
      EXPECT_EQ(::poll(nullptr, 0, 1), 0);
      EXPECT_GE(Clock::now() - start, 1200us);
      EXPECT_EQ(::write(pipe.far.get(), block.data(), block.size()), std::ssize(block));
    }
  });
  ::dup2(STDERR_FILENO, pipe.far.get());  // Ends the reader.
  recoveries.wait_for(0);
  EXPECT_EQ(stalls.size(), 1);
}

TEST_P(Sampling, StopsAtAPause) {
  const std::jthread guide = follow({"block_in_read", "Gate::spin"});
  test::run_callback(loop, [&] {
    gate.block_in_read(), gate.spin();
    const auto pause = loop.pause_watchdog();
    EXPECT_FALSE(history->summary().current);
    const timespec time = ioloop::to_timespec(100ms);
    EXPECT_EQ(::syscall(SYS_nanosleep, &time, nullptr), 0);
  });
}

TEST_P(Sampling, GoesOnWhileTheCallbackHasSignalsBlocked) {
  const std::jthread guide = follow({"block_in_read", "has signals blocked", "block_in_poll"});
  test::run_callback(loop, [&] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    gate.block_in_read(), gate.spin(), gate.block_in_poll();
  });
}

TEST_P(Sampling, SaysAtGrowingIntervalsThatAStallGoesOnAndWhere) {
  const std::jthread guide([&] {
    test::wait_until([&] { return !notices().empty(); });
    gate.open();
    test::wait_until([&] { return notices().back().find("Gate::spin") != std::string::npos; });
    gate.open();
  });
  test::run_callback(loop, [&] { gate.block_in_read(), gate.spin(); });
  recoveries.wait_for(0);
  const std::vector<std::string> lines = notices();
  EXPECT_THAT(lines.front(), ContainsRegex("^IOLoop still blocked after [0-9]+ ms, .*in_read"));
  EXPECT_THAT(lines.back(), AllOf(HasSubstr("ms, now computing, in "), HasSubstr("\n  #0 ")));
  const auto after = [](const std::string& line) {
    return std::stoi(line.substr(line.find_first_of("0123456789")));
  };
  EXPECT_GE(after(lines[0]), 1000);
  EXPECT_GE(after(lines[1]), 2 * after(lines[0]));
}

TEST_P(Sampling, KeepsTheHistoryWhileTheActionHangs) {
  std::promise<void> release;
  watch_with([released = release.get_future().share()](const StallReport&) { released.wait(); });
  const std::jthread guide = follow({"block_in_read", "Gate::spin", "block_in_poll"});
  test::run_callback(loop, [&] { gate.block_in_read(), gate.spin(); });
  EXPECT_FALSE(history->summary().current);
  test::run_callback(loop, [&] { gate.block_in_poll(); });
  EXPECT_FALSE(history->summary().current);
  EXPECT_EQ(history->summary().count, 2);
  release.set_value();
}

TEST_P(Sampling, ShowsALoopThatIsStuckInItsLogger) {
  watch(0s);
  const auto stuck = [&](const std::string& line) {
    line == "stuck" ? gate.block_in_read() : void();
  };
  ioloop::IOLoop own({.logger = test::logger_calling(stuck)});
  own.set_blocking_log_threshold(limit, {.trigger = GetParam(), .shared_history = history});
  const std::jthread guide = follow({"block_in_read"});
  test::run_callback(own, [&] { own.logger().info("stuck"); });
  EXPECT_FALSE(history->summary().current);
}

TEST_P(Sampling, CountsASiteAndNeverLetsTheTotalFall) {
  const std::jthread reader([&](const std::stop_token& done) {
    for (Duration last{}; !done.stop_requested(); std::this_thread::sleep_for(100us)) {
      const StallSummary summary = history->summary();
      EXPECT_GE(summary.total, std::exchange(last, summary.total));
      EXPECT_EQ(time_in_stacks(summary), summary.total);
    }
  });
  const auto start = std::chrono::system_clock::now();
  Duration total{};
  Duration worst{};
  for (std::size_t i = 0; i < 3; ++i) {
    test::run_callback(loop, [&] { stalls.wait_for(recoveries.size()); });
    total += recoveries.wait_for(i).duration;
    worst = std::max(worst, recoveries.wait_for(i).duration);
  }
  const StallSummary summary = history->summary();
  EXPECT_EQ(summary.count, 3);
  EXPECT_EQ(summary.total, total);
  EXPECT_THAT(summary.sites,
              Contains(testing::Field(&ioloop::diagnostics::StallSite::worst, worst)));
  EXPECT_GT(summary.sites.at(0).last_seen, start);
}

TEST_P(Sampling, TotalsAgreeWithTheSummaryDuringAStallAndAfterIt) {
  EXPECT_THAT(history->totals(), testing::FieldsAre(0, Duration::zero()));
  const std::jthread guide([&] {
    wait_until_seen_in("block_in_read");
    const auto before = history->totals();
    const StallSummary between = history->summary();
    EXPECT_GE(before.count, 1);
    EXPECT_EQ(before.count, between.count);
    EXPECT_LE(before.total, between.total);
    // It grows by itself, since a sleeper is not sampled again.
    test::wait_until([&] { return history->totals().total > between.total + 30ms; });
    gate.open();
  });
  test::run_callback(loop, [&] { gate.block_in_read(); });
  watch(0s);
  const StallSummary after = history->summary();
  EXPECT_THAT(history->totals(), testing::FieldsAre(after.count, after.total));
  EXPECT_EQ(test::run_in_child([&] { EXPECT_EQ(history->totals().count, 0); }), 0);
}

TEST_P(Sampling, LeavesAForkedChildAnEmptyHistoryThatWorks) {
  test::run_callback(loop, [&] { stalls.wait_for(0); });
  recoveries.wait_for(0);
  const std::jthread reader([&](const std::stop_token& done) {
    while (!done.stop_requested()) {
      EXPECT_GE(history->summary().count, 1);
    }
  });
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(test::run_in_child([&] { EXPECT_EQ(history->summary().count, 0); }), 0);
  }
  const auto stall_in_child = [&] {
    ioloop::IOLoop own({.logger = test::CapturedLog().logger});
    own.set_blocking_log_threshold(limit, {.trigger = GetParam(), .shared_history = history});
    test::run_callback(own, [&] { wait_until_seen_in("wait_until"); });
  };
  EXPECT_EQ(test::run_in_child(stall_in_child), 0);
}

TEST(History, IsOneObjectForAWatchdogsLifeAndMayBeShared) {
  const auto shared = std::make_shared<StallHistory>();
  const auto stall_twice = [&] {
    Watchdog watchdog;
    const auto own = watchdog.history();
    for (std::uint64_t count = 1; count <= 2; ++count) {
      watchdog.enable(20ms, [](const StallReport&) {}, {.shared_history = shared});
      watchdog.attach();
      test::wait_until([&] { return own->summary().current.has_value(); });
      watchdog.detach();
      watchdog.disable();
      EXPECT_EQ(watchdog.history(), own);
      EXPECT_EQ(own->summary().count, count);
    }
  };
  std::jthread other(stall_twice);
  stall_twice();
  other.join();
  EXPECT_EQ(shared->summary().count, 4);
}

// They come before the signals in /proc, on one line of any length.
TEST_P(Sampling, SeesTheSignalMaskOfAUserInManyGroups) {
  const std::vector<gid_t> groups(1000, 1'000'000'000);
  if (::setgroups(groups.size(), groups.data()) != 0) {
    GTEST_SKIP() << "setgroups needs privilege";
  }
  ioloop::diagnostics::Channel channel(threshold, nullptr);
  channel.thread = ioloop::diagnostics::ThreadId::current();
  const ioloop::diagnostics::Probe probe(channel);
  test::run_callback(loop, [&] { EXPECT_TRUE(probe.status().takes_signal); });
}

}  // namespace
}  // namespace sampling_test
