#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <memory>
#include <numeric>
#include <thread>

#include "support/loop_test.hpp"
#include "support/system.hpp"

namespace {

using namespace std::chrono_literals;
using ioloop::Events;
using testing::ElementsAre;
using testing::IsEmpty;
using Callbacks = test::LoopTest;

TEST_F(Callbacks, RunInOrderAndNeverInline) {
  loop.add_callback([&] {
    loop.add_callback(note("third"));
    loop.add_callback(stop());
    trace.emplace_back("first");
  });
  loop.add_callback(note("second"));
  EXPECT_THAT(trace, IsEmpty());
  loop.start();
  EXPECT_THAT(trace, ElementsAre("first", "second", "third"));
}

TEST_F(Callbacks, MayBeMoveOnlyAndReturnAValue) {
  int seen = 0;
  loop.add_callback([&seen, value = std::make_unique<int>(7)] { return seen = *value; });
  test::run_callback(loop, [] {});
  EXPECT_EQ(seen, 7);
}

template <std::size_t Size, std::size_t Alignment>
struct alignas(Alignment) Payload {
  explicit Payload(int number) { bytes.fill(static_cast<unsigned char>(number)); }

  std::array<unsigned char, Size> bytes{};
};

template <std::size_t Size, std::size_t Alignment>
void add_checked(ioloop::IOLoop& loop, int& next, int number) {
  using Capture = Payload<Size, Alignment>;
  loop.add_callback([payload = Capture(number), &next, number] {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&payload) % Alignment, 0);
    EXPECT_TRUE(payload.bytes == Capture(number).bytes);
    EXPECT_EQ(next++, number);
  });
}

TEST_F(Callbacks, KeepCapturesOfAnySizeAndAlignment) {
  int next = 0;
  int added = 0;
  const auto add_many = [&] {
    for (int round = 0; round < 300; ++round) {
      add_checked<1, 1>(loop, next, added++);
      add_checked<100, 16>(loop, next, added++);
      add_checked<896, 64>(loop, next, added++);
      add_checked<3, 256>(loop, next, added++);
      add_checked<20'000, 8>(loop, next, added++);
    }
  };
  add_many();
  test::run_callback(loop, add_many);
  test::run_callback(loop, [] {});
  EXPECT_EQ(next, 3000);
}

TEST_F(Callbacks, ThatAreEmptyAreRefused) {
  void (*null)() = nullptr;
  EXPECT_THROW(loop.add_callback(null), std::invalid_argument);
  EXPECT_THROW(loop.add_callback(std::function<void()>()), std::invalid_argument);
  EXPECT_THROW(loop.call_later(1s, ioloop::Function<void()>()), std::invalid_argument);
  EXPECT_THROW(loop.add_handler(0, {}, Events::read), std::invalid_argument);
}

TEST_F(Callbacks, FromAnotherThreadWakeTheLoop) {
  const std::jthread other([&, thread = ::gettid()] {
    test::wait_until_polling(thread);
    loop.add_callback(note("woken"));
    loop.add_callback(stop());
  });
  loop.start();
  EXPECT_THAT(trace, ElementsAre("woken"));
}

TEST_F(Callbacks, FromManyThreadsAllRunInEachThreadsOrder) {
  constexpr int each = 100'000;
  std::array<int, 4> next{};
  int out_of_order = 0;
  std::vector<std::jthread> threads;
  threads.reserve(next.size());
  for (int& counter : next) {
    threads.emplace_back([&] {
      for (int i = 0; i < each; ++i) {
        loop.add_callback([&, i] {
          out_of_order += counter++ == i ? 0 : 1;
          if (std::accumulate(next.begin(), next.end(), 0) == each * 4) {
            loop.stop();
          }
        });
      }
    });
  }
  loop.start();
  EXPECT_EQ(out_of_order, 0);
}

TEST_F(Callbacks, KeepOneOrderAcrossThreads) {
  loop.add_callback([&] {
    loop.add_callback(note("own 1"));
    std::jthread([&] { loop.add_callback(note("other 1")); }).join();
    loop.add_callback(note("own 2"));
    std::jthread([&] { loop.add_callback(note("other 2")); }).join();
    loop.add_callback(stop());
  });
  loop.start();
  EXPECT_THAT(trace, ElementsAre("own 1", "other 1", "own 2", "other 2"));
}

TEST_F(Callbacks, NoWakeUpIsLostAsTheLoopFallsAsleep) {
  std::atomic<int> done{0};
  const std::jthread other([&] {
    for (int i = 1; i <= 20'000; ++i) {
      loop.add_callback([&] {
        ++done;
        done.notify_one();
      });
      done.wait(i - 1);
    }
    loop.stop();
  });
  loop.start();
  EXPECT_EQ(done, 20'000);
}

TEST_F(Callbacks, TimersAndHandlersCannotStarveEachOther) {
  const test::Ends pipe = test::make_pipe();
  test::write_text(pipe.far, "never read");
  std::array<int, 5> runs{};
  const auto count = [&](std::size_t kind) {
    ++runs.at(kind);
    if (std::ranges::min(runs) >= 100) {
      loop.stop();
    }
  };
  const std::function<void()> chain = [&] { count(0), loop.add_callback(chain); };
  const std::function<void()> overdue = [&] { count(1), loop.call_at({}, overdue); };
  const std::function<void()> timer = [&] { count(2), loop.call_later(10us, timer); };
  chain();
  overdue();
  timer();
  loop.add_handler(pipe.near.get(), [&](int, Events) { count(3); }, Events::read);
  std::atomic<int> waiting{0};
  const std::jthread other([&](const std::stop_token& done) {
    while (!done.stop_requested()) {
      if (waiting < 10'000) {
        ++waiting;
        loop.add_callback([&] { --waiting, count(4); });
      }
    }
  });
  loop.start();
  EXPECT_THAT(runs, testing::Each(testing::Ge(100)));
}

using Turn = test::LoopTest;

TEST_F(Turn, RunsCallbacksThenTimersThenHandlers) {
  const test::Ends pipe = test::make_pipe();
  test::write_text(pipe.far, "x");
  loop.add_handler(
      pipe.near.get(),
      [&](int, Events) {
        trace.emplace_back("handler");
        loop.call_later(0s, note("its timer"));
        loop.add_callback(note("its callback"));
        loop.stop();
      },
      Events::read);
  loop.call_later(0s, note("timer"));
  loop.add_callback(note("callback"));
  loop.start();
  EXPECT_THAT(trace, ElementsAre("callback", "timer", "handler", "its callback", "its timer"));
}

TEST_F(Turn, IsFinishedAfterStopAndTheRestWaitsForTheNextStart) {
  loop.add_callback([&] {
    loop.stop();
    loop.add_callback(note("next callback"));
    loop.call_later(0s, note("next timer"));
  });
  loop.add_callback(note("callback"));
  loop.call_later(0s, note("timer"));
  loop.start();
  EXPECT_THAT(trace, ElementsAre("callback", "timer"));
  test::run_callback(loop, [] {});
  EXPECT_THAT(trace, ElementsAre("callback", "timer", "next callback", "next timer"));
}

TEST_F(Turn, EndsInAPollEveryTimeIfAsked) {
  ioloop::IOLoop eager({.poll_interval = 0s});
  const test::Ends pipe = test::make_pipe();
  int polls = 0;
  int turns = 0;
  eager.add_handler(pipe.far.get(), [&](int, Events) { ++polls; }, Events::write);
  const std::function<void()> chain = [&] {
    ++turns == 100 ? eager.stop() : eager.add_callback(chain);
  };
  eager.add_callback(chain);
  eager.start();
  EXPECT_EQ(polls, 99);
}

using Stop = test::LoopTest;

TEST_F(Stop, BeforeStartMakesOneStartReturnAtOnce) {
  loop.add_callback(note("ran"));
  loop.stop();
  loop.start();
  EXPECT_THAT(trace, IsEmpty());
  test::run_callback(loop, [] {});
  EXPECT_THAT(trace, ElementsAre("ran"));
}

TEST_F(Stop, WorksFromASignalHandler) {
  static ioloop::IOLoop* target = nullptr;
  target = &loop;
  std::signal(SIGUSR1, [](int) { target->stop(); });  // NOLINT(bugprone-signal-handler)
  std::atomic<bool> signalled{false};
  const std::jthread other([&, thread = ::gettid()] {
    test::wait_until_polling(thread);
    signalled = true;
    ::tgkill(::getpid(), thread, SIGUSR1);
  });
  loop.start();
  EXPECT_TRUE(signalled);
}

TEST_F(Stop, LeavesTheLoopFreeToBeDestroyedAtOnce) {
  const long descriptors = test::count_entries("/proc/self/fd");
  constexpr int rounds = 1000;
  std::atomic<ioloop::IOLoop*> next{nullptr};
  const std::jthread other([&] {
    for (int round = 0; round < rounds; ++round) {
      next.wait(nullptr);
      ioloop::IOLoop& target = *next.exchange(nullptr);
      round % 2 == 0 ? target.stop() : target.add_callback([&target] { target.stop(); });
    }
  });
  for (int round = 0; round < rounds; ++round) {
    const auto brief = std::make_unique<ioloop::IOLoop>();
    next = brief.get();
    next.notify_one();
    brief->start();
  }
  EXPECT_EQ(test::count_entries("/proc/self/fd"), descriptors);
}

TEST_F(Stop, IsAllThatWakesAnIdleLoop) {
  loop.call_later(1h, note("far off"));
  loop.remove_timeout(loop.call_later(50ms, note("cancelled")));
  const std::jthread other([&, thread = ::gettid()] {
    test::wait_until_at_rest(thread);
    loop.stop();
  });
  loop.start();
  EXPECT_THAT(trace, IsEmpty());
}

}  // namespace
