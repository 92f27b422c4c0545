#include <fcntl.h>

#include <csignal>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>

#include <ioloop/locks.hpp>
#include <ioloop/multi.hpp>
#include <ioloop/periodic_callback.hpp>
#include <ioloop/queue.hpp>
#include <ioloop/wait_ready.hpp>
#include <ioloop/with_timeout.hpp>

#include "support/system.hpp"
#include "support/task_test.hpp"

namespace tasks_test {
namespace {

using namespace std::chrono_literals;
using asio::awaitable;
using ioloop::Duration;
using ioloop::Events;
using test::fails_with;
using test::Task;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Tasks : public test::TaskTest {
 protected:
  // A negative value is thrown.
  awaitable<int> after(Duration delay, int value) {
    const auto [error] = co_await ioloop::sleep(loop, delay, ioloop::as_tuple(asio::use_awaitable));
    if (error) {
      trace.push_back("unwound " + std::to_string(value));
      throw std::system_error(error);
    }
    if (value < 0) {
      throw std::runtime_error(std::to_string(value));
    }
    co_return value;
  }

  std::vector<awaitable<int>> several(std::initializer_list<std::pair<Duration, int>> specs) {
    std::vector<awaitable<int>> tasks;
    for (const auto& [delay, value] : specs) {
      tasks.push_back(after(delay, value));
    }
    return tasks;
  }
};

TEST_F(Tasks, SpawnStartsLaterAndKeepsALambdasCaptures) {
  loop.add_callback([&] {
    loop.spawn_callback([this, text = std::string(40, 'x')]() -> Task {
      trace.emplace_back("began");
      co_await ioloop::sleep(1h);
      trace.push_back(text);
    });
    trace.emplace_back("spawned");
  });
  clock.run_for(1h);
  EXPECT_THAT(trace, ElementsAre("spawned", "began", std::string(40, 'x')));
}

TEST_F(Tasks, SpawnLogsAFailureButNotACancellation) {
  std::jthread([&] { loop.spawn_callback(after(1s, -1)); }).join();
  const int line = __LINE__ - 1;
  std::optional<ioloop::Event> event(loop);
  loop.spawn_callback(event->wait());
  settle();
  event.reset();
  clock.run_for(1s);
  EXPECT_THAT(log.lines->all(), ElementsAre("Exception in a task spawned at " + test::place(line) +
                                            ": std::runtime_error: -1"));
}

TEST_F(Tasks, AFailureInTheLastTurnReachesTheHookOnceEvenIfThatThrows) {
  int calls = 0;
  loop.set_exception_handler([&](const std::exception_ptr& error, const ioloop::Origin&) {
    ++calls;
    std::rethrow_exception(error);
  });
  loop.spawn_callback([]() -> awaitable<int> { co_return std::stoi("not a number"); });
  loop.add_callback(stop());
  EXPECT_THROW(loop.start(), std::invalid_argument);
  settle();
  EXPECT_EQ(calls, 1);
}

TEST_F(Tasks, RunSyncGivesTheResultOrTheException) {
  EXPECT_EQ(loop.run_sync(after(1s, 7)), 7);
  EXPECT_EQ(*loop.run_sync(
                []() -> awaitable<std::unique_ptr<int>> { co_return std::make_unique<int>(8); }),
            8);
  EXPECT_THAT(running(after(1s, -1)), ThrowsMessage<std::runtime_error>("-1"));
  EXPECT_EQ(elapsed(), 2s);
}

TEST_F(Tasks, RunSyncCancelsAtItsTimeoutAndLetsTheTaskUnwind) {
  EXPECT_THAT(running(after(1h, 1), 5s), fails_with(test::timed_out));
  EXPECT_THAT(trace, ElementsAre("unwound 1"));
  EXPECT_EQ(elapsed(), 5s);
  EXPECT_THAT(running(after(1h, 2), 0s), fails_with(test::timed_out));
}

TEST_F(Tasks, RunSyncTellsAnEarlyStopAndItsTaskStopsNoLaterRun) {
  loop.call_later(1s, stop());
  EXPECT_THAT(running(after(2s, 1), 5s),
              ThrowsMessage<std::runtime_error>(HasSubstr("stopped before")));
  EXPECT_EQ(loop.run_sync(after(1h, 2)), 2);
  EXPECT_THAT(trace, ElementsAre("unwound 1"));
  test::run_callback(loop, [&] { EXPECT_THROW(loop.run_sync(after(0s, 3)), std::logic_error); });
}

TEST_F(Tasks, RunSyncUnwindsItsTaskAtCtrlC) {
  std::signal(SIGINT, SIG_DFL);
  loop.call_later(1s, [] { std::raise(SIGINT); });
  EXPECT_THAT(running(after(1h, 1)), fails_with(asio::error::interrupted));
  EXPECT_THAT(trace, ElementsAre("unwound 1"));
}

TEST_F(Tasks, AfterCtrlCAFailedCleanUpIsLoggedAndASecondOneWouldKill) {
  std::signal(SIGINT, SIG_DFL);
  const auto body = [&]() -> Task {
    std::raise(SIGINT);
    co_await ioloop::sleep(loop, 1h, ioloop::as_tuple(asio::use_awaitable));
    EXPECT_EQ(std::signal(SIGINT, SIG_DFL), SIG_DFL);
    throw std::runtime_error("in clean-up");
  };
  EXPECT_THAT(running(body), fails_with(asio::error::interrupted));
  EXPECT_THAT(log.lines->all(), ElementsAre(EndsWith("in clean-up")));
}

TEST_F(Tasks, SleepTakesAnyTokenAndCanBeCancelled) {
  asio::cancellation_signal cancel;
  ioloop::sleep(loop, 2s, done("two"));
  ioloop::sleep(loop, 1s, asio::bind_cancellation_slot(cancel.slot(), done("one")));
  ioloop::sleep(loop, 0s, done("zero"));
  cancel.emit(asio::cancellation_type::total);
  EXPECT_THAT(trace, IsEmpty());
  clock.run_for(2s - 1ns);
  cancel.emit(asio::cancellation_type::terminal);
  EXPECT_THAT(trace, ElementsAre("zero", "one cancelled"));
  clock.run_for(1ns);
  EXPECT_THAT(trace, testing::SizeIs(3));
}

TEST_F(Tasks, WithTimeoutPassesOnWhatComesInTime) {
  EXPECT_EQ(loop.run_sync(ioloop::with_timeout(5s, after(1s, 7))), 7);
  EXPECT_THAT(running(ioloop::with_timeout(5s, after(1s, -1))),
              ThrowsMessage<std::runtime_error>("-1"));
  loop.run_sync(ioloop::with_timeout(0s, []() -> Task { co_return; }));
  clock.run_for(1h);
  EXPECT_THAT(trace, IsEmpty());
}

TEST_F(Tasks, WithTimeoutCancelsTheWork) {
  EXPECT_THAT(running(ioloop::with_timeout(5s, after(1h, 1))), fails_with(test::timed_out));
  EXPECT_THAT(trace, ElementsAre("unwound 1"));
  EXPECT_EQ(elapsed(), 5s);
}

TEST_F(Tasks, WithTimeoutNestsAndTheOuterLimitIsNotTheInnersTimeout) {
  const auto inner = [&]() -> Task {
    const auto [error, value] = co_await ioloop::with_timeout(
        loop, 9s, after(1h, 1), ioloop::as_tuple(asio::use_awaitable));
    EXPECT_TRUE(ioloop::is_cancellation(error));
    std::rethrow_exception(error);
  };
  EXPECT_THAT(running(ioloop::with_timeout(2s, inner)), fails_with(test::timed_out));
  EXPECT_EQ(elapsed(), 2s);
}

TEST_F(Tasks, MultiRunsAllAtOnceAndKeepsTheirOrder) {
  EXPECT_THAT(loop.run_sync(ioloop::multi(several({{3s, 1}, {1s, 2}, {2s, 3}}))),
              ElementsAre(1, 2, 3));
  EXPECT_EQ(elapsed(), 3s);
  EXPECT_THAT(loop.run_sync(ioloop::multi(several({}))), IsEmpty());

  std::vector<Task> sleeps(10'000);
  std::ranges::generate(sleeps, [] { return ioloop::sleep(1s); });
  loop.run_sync(ioloop::multi(std::move(sleeps)));
  EXPECT_EQ(elapsed(), 4s);
}

TEST_F(Tasks, MultiWaitsForAllThrowsTheFirstFailureAndLogsTheRest) {
  EXPECT_THAT(running(ioloop::multi(several({{3s, 1}, {2s, -2}, {1s, -3}}))),
              ThrowsMessage<std::runtime_error>("-2"));
  EXPECT_EQ(elapsed(), 3s);
  EXPECT_THAT(log.lines->all(), ElementsAre(EndsWith("std::runtime_error: -3")));
}

TEST_F(Tasks, CancellingMultiCancelsEachTask) {
  EXPECT_THAT(running(ioloop::multi(several({{1h, 1}, {1s, 2}, {1h, 3}})), 5s),
              fails_with(test::timed_out));
  EXPECT_THAT(trace, ElementsAre("unwound 1", "unwound 3"));
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(Tasks, AReaderAndAWriterMayWaitOnOneDescriptor) {
  const test::Ends ends = test::make_socket_pair();
  const int fd = ends.near.get();
  ioloop::wait_ready(loop, fd, Events::read, done("readable"));
  ioloop::wait_ready(loop, fd, Events::write, done("writable"));
  EXPECT_THAT(running(ioloop::wait_ready(fd, Events::read), 1s), fails_with(test::timed_out));
  EXPECT_THAT(trace, ElementsAre("writable"));
  test::write_text(ends.far, "x");
  EXPECT_EQ(loop.run_sync(ioloop::wait_ready(fd, Events::read | Events::write)),
            Events::read | Events::write);
  EXPECT_THAT(trace, ElementsAre("writable", "readable"));
  EXPECT_NO_THROW(loop.add_handler(fd, [](int, Events) {}, Events::none));
}

TEST_F(Tasks, WaitingOnADescriptorSaysWhyItCannot) {
  const test::Ends pipe = test::make_pipe();
  const ioloop::FileDescriptor file(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "open");
  loop.add_handler(pipe.near.get(), [](int, Events) {}, Events::read);
  ioloop::wait_ready(loop, pipe.near.get(), Events::read, done("taken"));
  ioloop::wait_ready(loop, -1, Events::read, done("closed"));
  ioloop::wait_ready(loop, file.get(), Events::read, done("file"));
  settle();
  EXPECT_THAT(trace, ElementsAre("taken: File exists", "closed: Bad file descriptor", "file"));
}

TEST_F(Tasks, APeriodicCoroutineNeverOverlapsItself) {
  std::vector<Duration> starts;
  const auto slow = [&]() -> Task {
    starts.push_back(elapsed());
    co_await after(15s, starts.size() == 2 ? -1 : 0);
  };
  std::optional<ioloop::PeriodicCallback> tick(std::in_place, loop, slow, 10s);
  tick->start();
  clock.run_for(51s);
  tick->stop();
  tick->start();
  clock.run_for(21s);
  EXPECT_THAT(starts, ElementsAre(10s, 30s, 50s, 71s));
  EXPECT_THAT(log.lines->all(), ElementsAre(EndsWith("std::runtime_error: -1")));
  tick.reset();
  clock.run_for(1h);
  EXPECT_THAT(trace, ElementsAre("unwound 0"));
}

TEST_F(Tasks, DestroyingTheLoopDestroysThemWhateverTheyWaitFor) {
  const test::Ends pipe = test::make_pipe();
  const auto token = std::make_shared<int>();
  {
    ioloop::IOLoop doomed;
    ioloop::Lock lock(doomed);
    ioloop::Queue<int> queue(doomed);
    const auto spawn = [&](const std::function<Task()>& wait) {
      doomed.spawn_callback([token, wait]() -> Task {
        const auto held = token;  // NOLINT(performance-unnecessary-copy-initialization)
        co_await wait();
        ADD_FAILURE() << "it ran on";
      });
    };
    spawn([] { return ioloop::sleep(1h); });
    spawn([&]() -> Task { co_await queue.get(); });
    spawn([&]() -> Task { co_await ioloop::wait_ready(pipe.near.get(), Events::read); });
    spawn([&]() -> Task { co_await ioloop::with_timeout(1h, queue.get()); });
    spawn([&]() -> Task {
      const ioloop::Permit permit = co_await lock.scoped();
      ioloop::Event own(doomed);
      co_await own.wait();
    });
    spawn([&] { return lock.acquire(); });
    ioloop::ManualClock(doomed).run_for(1s);
    spawn([] { return ioloop::sleep(0s); });
    EXPECT_EQ(token.use_count(), 14);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Tasks, DestroyingTheLoopDestroysATaskBeforeTheOneThatStartedIt) {
  const auto noting = [this](const char* name) {
    return std::shared_ptr<void>(nullptr, [this, name](void*) { trace.emplace_back(name); });
  };
  const auto inner = [&]() -> Task {
    const auto guard = noting("inner");
    co_await ioloop::sleep(1h);
  };
  const auto outer = [&]() -> Task {
    const auto guard = noting("outer");
    co_await ioloop::with_timeout(1h, inner);
  };
  {
    ioloop::IOLoop doomed;
    doomed.spawn_callback(outer);
    ioloop::ManualClock(doomed).run_for(1s);
  }
  EXPECT_THAT(trace, ElementsAre("inner", "outer"));
}

using Clock = test::TaskTest;

TEST_F(Clock, RunsEachTimerAtExactlyItsDeadline) {
  std::vector<Duration> times;
  ioloop::PeriodicCallback tick(loop, [&] { times.push_back(elapsed()), clock.advance(25h); }, 24h);
  tick.start();
  clock.run_for(24h * 6);
  EXPECT_THAT(times, ElementsAre(24h, 72h, 120h));
  EXPECT_EQ(elapsed(), 145h);
}

TEST(ManualClock, StandsStillUntilItIsMoved) {
  ioloop::IOLoop loop;
  ioloop::ManualClock clock(loop);
  bool ran = false;
  loop.call_later(1ns, [&] { ran = true; });
  const std::jthread other(
      [&, thread = ::gettid()] { test::wait_until_polling(thread), loop.stop(); });
  loop.start();
  EXPECT_FALSE(ran);
  clock.advance(1ns);
  EXPECT_FALSE(ran);
  clock.run_for(0s);
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace tasks_test
