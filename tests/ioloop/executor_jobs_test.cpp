#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <set>
#include <thread>

#include <asio/detached.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_future.hpp>

#include <ioloop/diagnostics/signal_status.hpp>

#include "support/system.hpp"
#include "support/task_test.hpp"

namespace executor_jobs_test {
namespace {

using namespace std::chrono_literals;
using ioloop::IOLoop;
using test::Task;
using testing::ElementsAre;
using Jobs = test::LoopTest;

TEST_F(Jobs, RunElsewhereWithSignalsBlockedAndComeBackOnTheLoop) {
  const auto body = [&]() -> Task {
    const pid_t worker = co_await loop.run_in_executor(::gettid);
    EXPECT_NE(worker, ::gettid());
    EXPECT_EQ(IOLoop::current(), &loop);
    EXPECT_TRUE(ioloop::diagnostics::SignalStatus::read(worker).blocked.contains(SIGTERM));
    auto moves = [text = std::make_unique<std::string>(40, 'x')]() mutable {
      return std::move(text);
    };
    const auto text = co_await loop.run_in_executor(std::bind_front(std::move(moves)));
    EXPECT_EQ(*text, std::string(40, 'x'));
  };
  EXPECT_EQ(test::count_entries("/proc/self/task"), 1);
  loop.run_sync(body);
  EXPECT_THROW(loop.run_sync(loop.run_in_executor([] { throw std::range_error(""); })),
               std::range_error);
}

TEST_F(Jobs, ThatFaultReachTheProgramsHandler) {
  const auto blocked = [] { return ioloop::diagnostics::SignalStatus::read(::gettid()).blocked; };
  const int status = test::run_in_child([&] {
    IOLoop own;
    const auto job = [&] {
      for (const int signo : {SIGSEGV, SIGBUS, SIGFPE, SIGTRAP, SIGSYS}) {
        ASSERT_FALSE(blocked().contains(signo));
      }
      __builtin_trap();
    };
    std::signal(SIGILL, [](int) { ::_exit(7); });
    own.run_sync(own.run_in_executor(job));
  });
  EXPECT_EQ(status, 7);
}

TEST(Gcc12Guard, RefusesOnlyATemporaryLambdaThatOwnsSomething) {
  using ioloop::detail::is_lambda_that_gcc12_would_break;
  const auto owning = [text = std::string()] {};
  const auto plain = [number = 1] { return number; };
  using Owning = std::remove_const_t<decltype(owning)>;
  EXPECT_EQ(is_lambda_that_gcc12_would_break<Owning>(), __GNUC__ == 12);  // Clang says 4.
  EXPECT_FALSE(is_lambda_that_gcc12_would_break<Owning&>());
  EXPECT_FALSE(is_lambda_that_gcc12_would_break<decltype(plain)>());
  EXPECT_FALSE(is_lambda_that_gcc12_would_break<decltype(std::bind_front(owning))>());
  EXPECT_FALSE(is_lambda_that_gcc12_would_break<std::function<int()>>());
  EXPECT_TRUE(ioloop::detail::awaits<decltype(ioloop::as_tuple(asio::use_awaitable))>);
}

TEST_F(Jobs, AreBoundedInThreadsAndInNumber) {
  IOLoop small({.executor_threads = 2, .max_executor_jobs = 50});
  std::set<pid_t> threads;
  std::vector<std::error_code> errors;
  int left = 51;
  for (int i = 0; i < 51; ++i) {
    small.run_in_executor(::gettid, [&](const std::exception_ptr& error, pid_t thread) {
      error ? errors.push_back(ioloop::detail::code_of(error))
            : static_cast<void>(threads.insert(thread));
      if (--left == 0) {
        small.stop();
      }
    });
  }
  small.start();
  EXPECT_LE(threads.size(), 2);
  EXPECT_THAT(errors, ElementsAre(ioloop::Error::executor_full));
  EXPECT_NE(small.run_sync(small.run_in_executor(::gettid)), 0);
}

TEST_F(Jobs, ThatAreCancelledEndAtOnceAndALateFailureIsLogged) {
  IOLoop small({.logger = log.logger, .executor_threads = 1});
  std::latch begun(1);
  std::latch release(1);
  std::atomic<bool> second_ran{false};
  std::array<asio::cancellation_signal, 2> signals;
  const auto noting = [&](const std::exception_ptr& error) {
    trace.emplace_back(ioloop::is_cancellation(error) ? "cancelled" : "finished");
  };
  const auto slow = [&] { begun.count_down(), release.wait(), throw std::runtime_error("late"); };
  small.run_in_executor(slow, asio::bind_cancellation_slot(signals[0].slot(), noting));
  small.run_in_executor([&] { second_ran = true; },
                        asio::bind_cancellation_slot(signals[1].slot(), noting));
  begun.wait();
  for (asio::cancellation_signal& signal : signals) {
    signal.emit(asio::cancellation_type::terminal);
  }
  test::run_callback(small, [] {});
  EXPECT_THAT(trace, ElementsAre("cancelled", "cancelled"));
  release.count_down();
  small.run_sync(small.run_in_executor([] {}));
  EXPECT_FALSE(second_ran);
  EXPECT_THAT(log.lines->all(), ElementsAre(testing::EndsWith("std::runtime_error: late")));
}

TEST_F(Jobs, ThatWaitForTheLoopDoNotKeepItFromBeingDestroyed) {
  std::atomic<bool> freed{false};
  std::latch begun(1);
  {
    IOLoop doomed;
    doomed.add_signal_handler(SIGUSR1, [](int) {});
    const auto job = [&] {
      std::future<void> answer = asio::post(doomed, asio::use_future);
      begun.count_down();
      answer.wait();
      freed = !ioloop::diagnostics::SignalStatus::read(::getpid()).caught.contains(SIGUSR1);
    };
    doomed.run_in_executor(job, asio::detached);
    begun.wait();
  }
  EXPECT_TRUE(freed);
}

TEST_F(Jobs, MakeDoWithTheThreadsThatCanBeStarted) {
  const int status = test::run_in_child([] {
    // Room for one thread's stack, and not for two.
    const auto in_use = std::stoul(test::thread_status(::gettid(), "VmSize")) * 1024;
    const rlimit limit{in_use + (300 << 20), RLIM_INFINITY};
    pthread_attr_t large{};
    ::pthread_attr_init(&large);
    ::pthread_attr_setstacksize(&large, 200 << 20);
    ::pthread_setattr_default_np(&large);
    ASSERT_EQ(::setrlimit(RLIMIT_AS, &limit), 0);
    IOLoop greedy({.executor_threads = 10'000});
    EXPECT_NE(greedy.run_sync(greedy.run_in_executor(::gettid)), ::gettid());
  });
  EXPECT_EQ(status, 0);
}

TEST_F(Jobs, ThatHaveBegunEndBeforeTheLoopDoesEvenOnTheUsersPool) {
  asio::thread_pool pool(1);
  std::atomic<int> finished{0};
  {
    IOLoop doomed;
    doomed.set_default_executor(pool.get_executor());
    std::latch begun(1);
    const auto never = [](const std::exception_ptr&) { ADD_FAILURE() << "it completed"; };
    doomed.run_in_executor(
        [&] {
          begun.count_down();
          EXPECT_TRUE(pool.get_executor().running_in_this_thread());
          std::this_thread::sleep_for(200ms);
          ++finished;
        },
        never);
    begun.wait();
  }
  EXPECT_EQ(finished, 1);
}

}  // namespace
}  // namespace executor_jobs_test
