#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <new>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <ioloop/multi.hpp>
#include <ioloop/periodic_callback.hpp>
#include <ioloop/queue.hpp>
#include <ioloop/signal_set.hpp>
#include <ioloop/wait_ready.hpp>
#include <ioloop/with_timeout.hpp>

#include "support/allocations.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"

// The number of the allocation that is to fail, counted from now. Zero is none.
static thread_local int fails_in = 0;

// The linker puts the second in front of operator new, whether that is ours or a sanitizer's.
extern "C" void* real_new(std::size_t size) asm("__real__Znwm");
extern "C" void* failing_new(std::size_t size) asm("__wrap__Znwm");

void* failing_new(std::size_t size) {
  const int left = std::exchange(fails_in, std::max(fails_in - 1, 0));
  if (left == 1) {
    throw std::bad_alloc();
  }
  return real_new(size);
}

namespace {

using test::allocations;
using namespace std::chrono_literals;

class SteadyState : public test::LoopTest {
 protected:
  // Runs `round` in each of many turns, and counts the allocations after the first few.
  template <class Round>
  long allocations_in(const Round& round) {
    long before = 0;
    int turn = 0;
    ioloop::PeriodicCallback tick(
        loop,
        [&] {
          before = ++turn == 50 ? allocations.load() : before;
          turn < 1000 ? round() : loop.stop();
        },
        50us);
    loop.set_blocking_log_threshold(1h);
    tick.start();
    loop.start();
    return allocations - before;
  }

  std::array<long, 5> capture{};  // With a reference, 48 bytes.
  long ran = 0;
};

TEST_F(SteadyState, CallbacksAndHandlersAllocateNothing) {
  const test::Ends pipe = test::make_pipe();
  loop.add_handler(pipe.far.get(), [](int, ioloop::Events) {}, ioloop::Events::write);
  const auto round = [&] {
    for (int i = 0; i < 1000; ++i) {
      loop.add_callback([this, copy = capture] { ran += copy[0] + 1; });
    }
  };
  EXPECT_EQ(allocations_in(round), 0);
  EXPECT_EQ(ran, 999'000);
}

TEST_F(SteadyState, TimersAllocateNothing) {
  std::array<ioloop::Timeout, 100> timers{};
  const auto round = [&] {
    for (ioloop::Timeout& timer : timers) {
      loop.remove_timeout(timer);
      timer = loop.call_later(1min + ran * 1s, [] {});
      loop.reset_timeout(timer, 1min);
      loop.call_later(0s, [this, copy = capture] { ran += copy[0] + 1; });
    }
  };
  EXPECT_EQ(allocations_in(round), 0);
  EXPECT_EQ(ran, 99'900);
}

TEST_F(SteadyState, CallbacksFromAnotherThreadAllocateNothing) {
  std::atomic<int> asked{0};
  std::atomic<int> added{0};
  const std::jthread other([&] {
    for (int round = 0; round < 999; ++round) {
      asked.wait(round);
      for (int i = 0; i < 100; ++i) {
        loop.add_callback([this, copy = capture] { ran += copy[0] + 1; });
      }
      ++added;
      added.notify_one();
    }
  });
  const auto round = [&] {
    const int before = asked++;
    asked.notify_one();
    added.wait(before);
  };
  EXPECT_EQ(allocations_in(round), 0);
  EXPECT_GT(ran, 90'000);
}

class FailedAllocation : public test::TaskTest {
 protected:
  // Calls `attempt` with its first allocation failing, then with its second, and so on until it has
  // none left to fail. After each, `check` is told whether one did.
  static void fail_each(const std::function<void()>& attempt,
                        const std::function<void(bool failed)>& check) {
    bool failed = true;
    int number = 0;
    while (failed && !HasFailure()) {
      SCOPED_TRACE(++number);
      fails_in = number;
      attempt();
      failed = std::exchange(fails_in, 0) == 0;
      check(failed);
    }
    if (number == 1 && !HasFailure()) {
      GTEST_SKIP() << "the allocations of a shared library cannot be made to fail";
    }
  }

  // The same for an operation that completes with `keep`, and must fail just if an allocation did.
  void fail_each_in(const std::function<void()>& start) {
    fail_each(start, [&](bool failed) {
      clock.run_for(1h);
      EXPECT_EQ(std::exchange(outcome_, std::nullopt), failed ? asio::error::no_memory : test::ok);
      EXPECT_THAT(log.lines->all(), testing::IsEmpty());
    });
  }

  void keep(std::error_code error) { outcome_ = error; }

 private:
  std::optional<std::error_code> outcome_;
};

TEST_F(FailedAllocation, LeavesADescriptorFreeToBeWaitedForAgain) {
  const test::Ends pipe = test::make_pipe();
  fail_each_in([&] {
    ioloop::wait_ready(loop, pipe.far.get(), ioloop::Events::write,
                       [this](std::error_code error, ioloop::Events) { keep(error); });
  });
}

TEST_F(FailedAllocation, GivesAQueueItsRoomBack) {
  using Item = std::array<char, 1000>;  // So large that each needs memory.
  ioloop::Queue<Item> queue(loop, 1);
  fail_each_in([&] {
    queue.put({}, [this](std::error_code error) { keep(error); });
    settle();
  });
  EXPECT_EQ(queue.size(), 1);
}

TEST_F(FailedAllocation, LeavesNoTimerAndNothingToCancel) {
  const auto meter = loop.meter();
  asio::cancellation_signal cancel;
  const auto done = [this](const std::exception_ptr& error) {
    keep(ioloop::is_cancellation(error) ? test::ok : ioloop::detail::code_of(error));
  };
  fail_each_in([&] {
    ioloop::with_timeout(loop, 2h, ioloop::sleep(3h),
                         asio::bind_cancellation_slot(cancel.slot(), done));
    cancel.emit(asio::cancellation_type::terminal);
  });
  EXPECT_EQ(meter->read().timers, 0);
}

TEST_F(FailedAllocation, EndsTheTasksThatHaveBegunBeforeTheirGroup) {
  // Moving one allocates, so the failure also comes between one start and the next.
  struct Sleeper {
    test::Task operator()() const {
      ++*running;
      co_await ioloop::sleep(*ioloop::IOLoop::current(), 1s, ioloop::as_tuple(asio::use_awaitable));
      --*running;
    }

    int* running;
    const std::vector<int> ballast{1};
  };
  int running = 0;
  loop.call_later(0s, [] {});  // So that the tasks' own timers need no memory.
  fail_each_in([&] {
    const int number = std::exchange(fails_in, 0);
    test::run_callback(loop, [&] {
      std::vector<Sleeper> tasks(3, {&running});
      fails_in = number;
      ioloop::multi(loop, std::move(tasks), [&](const std::exception_ptr& error) {
        keep(ioloop::detail::code_of(error));
        EXPECT_EQ(running, 0);
      });
    });
  });
}

TEST_F(FailedAllocation, LeavesASignalAsItWas) {
  const auto catch_for_a_moment = [&] {
    try {
      const ioloop::SignalSet signals(loop, {SIGUSR1});
    } catch (const std::bad_alloc&) {
      trace.emplace_back("refused");
    }
  };
  fail_each(catch_for_a_moment, [&](bool failed) {
    EXPECT_EQ(std::exchange(trace, {}).size(), failed ? 1 : 0);
    EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_DFL);
  });
}

}  // namespace
