#include <array>
#include <limits>
#include <memory>
#include <random>
#include <thread>

#include "support/loop_test.hpp"

namespace {

using namespace std::chrono_literals;
using ioloop::Clock;
using ioloop::Delay;
using ioloop::Duration;
using ioloop::Timeout;
using ioloop::TimePoint;
using testing::ElementsAre;
using testing::IsEmpty;
using Timers = test::LoopTest;

TEST_F(Timers, RunByDeadlineThenCreationAndNeverEarly) {
  std::mt19937 random(1);
  const TimePoint start = loop.time();
  std::vector<std::pair<TimePoint, int>> expected;
  std::vector<std::pair<TimePoint, int>> ran;
  for (int i = 0; i < 5000; ++i) {
    const TimePoint deadline = start - 1ms + static_cast<int>(random() % 3000) * 7us;
    expected.emplace_back(deadline, i);
    loop.call_at(deadline, [&, deadline, i] {
      EXPECT_GE(Clock::now(), deadline);
      ran.emplace_back(deadline, i);
    });
  }
  loop.call_at(start + 21ms, stop());
  EXPECT_THAT(ran, IsEmpty());
  loop.start();
  std::ranges::sort(expected);
  EXPECT_EQ(ran, expected);
}

TEST_F(Timers, CountFromTheCallNotFromTheTurn) {
  TimePoint called;
  loop.add_callback([&] {
    std::this_thread::sleep_for(20ms);
    called = Clock::now();
    loop.call_later(10ms, stop());
  });
  loop.start();
  EXPECT_GE(Clock::now() - called, 10ms);
}

TEST_F(Timers, AreFinerThanAMillisecond) {
  // One that comes within the millisecond shows it, however many a loaded machine delays.
  Duration wait = 1h;
  for (int attempt = 0; attempt < 10'000 && wait >= 900us; ++attempt) {
    const TimePoint start = Clock::now();
    loop.call_later(100us, stop());
    loop.start();
    wait = Clock::now() - start;
    ASSERT_GE(wait, 100us);
  }
  EXPECT_LT(wait, 900us);
}

TEST_F(Timers, TakeAnyDuration) {
  using Seconds = std::chrono::duration<double>;
  loop.call_later(std::chrono::hours::max(), note("never"));
  loop.call_later(Duration::max(), note("never"));
  loop.call_later(Seconds(std::numeric_limits<double>::infinity()), note("never"));
  loop.call_at(TimePoint::max(), note("never"));
  loop.call_later(std::chrono::years(200), note("never"));
  loop.call_later(0s, note("zero"));
  loop.call_later(-1h, note("negative"));
  loop.call_later(std::chrono::hours::min(), note("most negative"));
  loop.call_at(TimePoint::min(), note("earliest"));
  loop.call_later(Seconds(0.002), stop());
  loop.start();
  EXPECT_THAT(trace, ElementsAre("earliest", "most negative", "negative", "zero"));
}

TEST(Delay, RoundsUpAndSaturates) {
  EXPECT_EQ(Delay(std::chrono::duration<long, std::pico>(1001)).value(), 2ns);
  EXPECT_EQ(Delay(0.25s).value(), 250ms);
  EXPECT_EQ(Delay(std::chrono::duration<unsigned long>(~0UL)).value(), Duration::max());
  EXPECT_EQ(Delay(-1e30s).value(), Duration::min());
  EXPECT_EQ(Delay(Duration::max() - 1s).after(TimePoint(1h)), TimePoint::max());
  EXPECT_THROW(Delay(std::chrono::duration<double>(std::numeric_limits<double>::quiet_NaN())),
               std::invalid_argument);
}

TEST_F(Timers, ThatAreRemovedNeverRunEvenIfDue) {
  Timeout due;
  loop.remove_timeout(loop.call_later(0s, note("removed early")));
  loop.call_later(0s, [&] { loop.remove_timeout(due); });
  due = loop.call_later(0s, note("removed by a timer"));
  const Timeout other = loop.call_later(0s, note("removed by a callback"));
  loop.add_callback([&] { loop.remove_timeout(other); });
  loop.call_later(1ms, stop());
  loop.start();
  EXPECT_THAT(trace, IsEmpty());
}

TEST_F(Timers, AStaleHandleTouchesNoLaterTimer) {
  const Timeout fired = loop.call_later(0s, stop());
  loop.start();
  int ran = 0;
  loop.add_callback([&] {
    for (int i = 0; i < 1000; ++i) {
      loop.call_later(0s, [&] { ++ran; });
    }
    loop.remove_timeout(fired);
    loop.remove_timeout({});
    EXPECT_FALSE(loop.reset_timeout(fired, 1h));
    EXPECT_FALSE(loop.reset_timeout({}, 1h));
    loop.call_later(0s, stop());
  });
  loop.start();
  EXPECT_EQ(ran, 1000);
}

TEST_F(Timers, OfAnotherLoopAreRefused) {
  ioloop::IOLoop other;
  loop.call_later(1h, [] {});
  EXPECT_THROW(loop.remove_timeout(other.call_later(1h, [] {})), std::invalid_argument);
}

TEST_F(Timers, CanBeMovedEitherWayEvenIfDue) {
  const TimePoint start = loop.time();
  const Timeout later = loop.call_at(start + 1ms, note("put off"));
  const Timeout sooner = loop.call_at(start + 1h, note("brought forward"));
  const Timeout due = loop.call_at(start, note("was due"));
  loop.call_at(start + 3ms, note("fixed"));
  EXPECT_TRUE(loop.reset_timeout(later, start + 5ms));
  EXPECT_TRUE(loop.reset_timeout(sooner, start + 2ms));
  loop.add_callback([&] { EXPECT_TRUE(loop.reset_timeout(due, start + 1h)); });
  loop.call_at(start + 6ms, stop());
  loop.start();
  EXPECT_THAT(trace, ElementsAre("brought forward", "fixed", "put off"));
}

TEST_F(Timers, MayResetAndRemoveThemselves) {
  const auto runs = std::make_shared<int>(0);
  Timeout self;
  self = loop.call_later(0s, [&, runs] {
    EXPECT_TRUE(loop.reset_timeout(self, 0s));
    if (++*runs == 3) {
      loop.remove_timeout(self);
      EXPECT_EQ(runs.use_count(), 2);
      loop.call_later(1ms, stop());
    }
  });
  loop.start();
  EXPECT_EQ(*runs, 3);
  EXPECT_EQ(runs.use_count(), 1);
}

TEST_F(Timers, FreeTheirCapturesWhenRemovedWhateverTheirSize) {
  const auto token = std::make_shared<int>();
  const std::array<char, 500> large{};
  const std::string text = "a const string can only be copied";
  const std::array timers{
      loop.call_later(1h, [token, only_moves = std::make_unique<int>()] {}),
      loop.call_later(1h, [token, large] { return large[0]; }),
      loop.call_later(1h, [token, text] {}),
      loop.call_later(1h, ioloop::Function<void()>([token] {})),
  };
  EXPECT_EQ(token.use_count(), 5);
  for (const Timeout timer : timers) {
    loop.remove_timeout(timer);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Timers, MayAddThousandsWhileTheyRun) {
  int ran = 0;
  loop.call_later(0s, [&, mark = std::make_unique<int>(9)] {
    for (int i = 0; i < 10'000; ++i) {
      loop.call_later(0s, [&] { ++ran; });
    }
    EXPECT_EQ(*mark, 9);
    loop.call_later(0s, stop());
  });
  loop.call_later(0s, note("same turn"));
  loop.start();
  EXPECT_EQ(ran, 10'000);
  EXPECT_THAT(trace, ElementsAre("same turn"));
}

}  // namespace
