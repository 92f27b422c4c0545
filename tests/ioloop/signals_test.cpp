#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <optional>
#include <set>
#include <thread>

#include <ioloop/diagnostics/signal_status.hpp>
#include <ioloop/signal_set.hpp>

#include "support/soft_limit.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"

namespace signals_test {
namespace {

using namespace std::chrono_literals;
using ioloop::IOLoop;
using ioloop::SignalHandler;
using ioloop::StopReason;
using Kind = ioloop::SignalHandler::Kind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

sighandler_t disposition(int signo) {
  struct sigaction action{};
  ::sigaction(signo, nullptr, &action);
  return action.sa_handler;
}

void foreign_handler(int /*signo*/) {}

// Whoever runs the tests may have left some ignored.
struct DefaultDispositions {
  DefaultDispositions() {
    for (const int signo : {SIGHUP, SIGINT, SIGPIPE, SIGXFSZ}) {
      std::signal(signo, SIG_DFL);
    }
  }
};

class Signals : DefaultDispositions, public test::TaskTest {
 protected:
  auto note_signal() {
    return [this](int signo) { trace.push_back(ioloop::diagnostics::signal_name(signo)); };
  }
};

class SignalDefaults : DefaultDispositions, public testing::Test {};

TEST_F(Signals, RunLaterOnTheLoopWhicheverThreadTheyHit) {
  loop.add_signal_handler(SIGUSR1, [&](int signo) {
    EXPECT_EQ(IOLoop::current(), &loop);
    note_signal()(signo);
    loop.stop();
  });
  const std::jthread other([thread = ::gettid()] {
    test::wait_until_polling(thread);
    errno = ENOTTY;
    std::raise(SIGUSR1);
    EXPECT_EQ(errno, ENOTTY);
  });
  loop.start();
  EXPECT_THAT(trace, ElementsAre("SIGUSR1"));
}

TEST_F(Signals, RepeatsMergeButNoKindIsLostEvenPastAnException) {
  loop.add_signal_handler(SIGHUP, [](int) { throw std::runtime_error("boom"); });
  const int line = __LINE__ - 1;
  loop.add_signal_handler(SIGUSR1, note_signal());
  loop.add_signal_handler(SIGRTMAX, note_signal());
  for (int i = 0; i < 1000; ++i) {
    std::raise(SIGUSR1);
  }
  std::raise(SIGRTMAX);
  std::raise(SIGHUP);
  EXPECT_THAT(trace, IsEmpty());
  settle();
  EXPECT_THAT(trace, ElementsAre("SIGUSR1", "SIGRTMAX"));
  EXPECT_THAT(log.lines->all(),
              ElementsAre(HasSubstr("in a signal handler added at " + test::place(line))));
}

TEST_F(Signals, AreNeverLeftWaitingForTheNextEvent) {
  std::atomic<int> handled{0};
  loop.add_signal_handler(SIGUSR1, [&](int) { ++handled, handled.notify_one(); });
  const std::jthread other([&] {
    for (int i = 0; i < 20'000; ++i) {
      i % 2 == 0 ? std::raise(SIGUSR1) : ::kill(::getpid(), SIGUSR1);
      handled.wait(i);
    }
    loop.stop();
  });
  loop.start();
  EXPECT_EQ(handled, 20'000);
}

TEST_F(Signals, AddReturnsWhatItReplacedAndThatCanBePutBack) {
  std::signal(SIGUSR1, foreign_handler);
  const SignalHandler original = loop.add_signal_handler(SIGUSR1, note_signal());
  EXPECT_EQ(original.kind(), Kind::other);
  const SignalHandler first = loop.add_signal_handler(SIGUSR1, SignalHandler::ignore());
  EXPECT_EQ(disposition(SIGUSR1), SIG_IGN);
  EXPECT_EQ(loop.add_signal_handler(SIGUSR1, SignalHandler::default_action()).kind(), Kind::ignore);
  EXPECT_EQ(disposition(SIGUSR1), SIG_DFL);
  const auto chained = [&](int signo) {
    loop.add_signal_handler(signo, original);
    first(signo);
  };
  EXPECT_EQ(loop.add_signal_handler(SIGUSR1, chained).kind(), Kind::default_action);
  std::raise(SIGUSR1);
  settle();
  EXPECT_THAT(trace, ElementsAre("SIGUSR1"));
  EXPECT_EQ(disposition(SIGUSR1), foreign_handler);
}

TEST_F(Signals, RemovalAndDestructionRestoreWhatWasThere) {
  std::signal(SIGUSR1, foreign_handler);
  std::signal(SIGUSR2, SIG_IGN);
  {
    IOLoop other;
    other.add_signal_handler(SIGUSR1, note_signal());
    other.add_signal_handler(SIGUSR1, SignalHandler::ignore());
    other.add_signal_handler(SIGUSR2, note_signal());
    EXPECT_TRUE(other.remove_signal_handler(SIGUSR1));
    EXPECT_FALSE(other.remove_signal_handler(SIGUSR1));
    EXPECT_EQ(disposition(SIGUSR1), foreign_handler);
  }
  EXPECT_EQ(disposition(SIGUSR2), SIG_IGN);
}

TEST_F(Signals, ThatCannotBeHadAreRefusedWithTheReason) {
  IOLoop other;
  other.add_signal_handler(SIGUSR1, note_signal());
  loop.set_blocking_log_threshold(1h);
  const std::vector<std::pair<int, std::string>> cases{
      {0, "out of range"},
      {65, "out of range"},
      {SIGKILL, "SIGKILL cannot be caught"},
      {SIGSTOP, "SIGSTOP cannot be caught"},
      {SIGSEGV, "SIGSEGV cannot wait"},
      {32, "belongs to the C library"},
      {SIGUSR1, "SIGUSR1 belongs to another IOLoop"},
      {SIGRTMAX - 1, "SIGRTMAX-1 belongs to the watchdog"},
  };
  test::run_callback(loop, [&] {
    for (const auto& each : cases) {
      EXPECT_THAT([&] { loop.add_signal_handler(each.first, note_signal()); },
                  ThrowsMessage<std::invalid_argument>(HasSubstr(each.second)));
      EXPECT_FALSE(loop.remove_signal_handler(each.first));
    }
  });
}

TEST_F(Signals, TheWatchdogGivesUpTheAlarmThatItOnlyBorrowed) {
  loop.set_blocking_log_threshold(1h);
  loop.add_callback([&] {
    EXPECT_EQ(loop.add_signal_handler(SIGALRM, note_signal()).kind(), Kind::default_action);
    EXPECT_EQ(loop.blocking_trigger(), ioloop::Trigger::thread_timer);
    std::raise(SIGALRM);
  });
  settle();
  EXPECT_THAT(trace, ElementsAre("SIGALRM"));
}

TEST_F(Signals, SentToAForkedChildAreItsOwnFromItsFirstInstant) {
  loop.add_signal_handler(SIGTERM, note_signal());
  for (int i = 0; i < 50; ++i) {
    const pid_t child = test::start_child(::pause);
    ::kill(child, SIGTERM);
    EXPECT_EQ(test::wait_for_exit(child), 128 + SIGTERM);
  }
  settle();
  EXPECT_THAT(trace, IsEmpty());
}

TEST_F(Signals, ASetKeepsWhatComesBetweenWaitsAndSharesItsSignals) {
  std::optional<ioloop::SignalSet> first;
  first.emplace(loop, std::initializer_list<int>{SIGHUP, SIGUSR1});
  std::optional<ioloop::SignalSet> second;
  second.emplace(loop, std::initializer_list<int>{SIGHUP});
  EXPECT_THAT(running(first->wait(), 1s), test::fails_with(test::timed_out));
  std::raise(SIGUSR1);
  std::raise(SIGHUP);
  EXPECT_EQ(loop.run_sync(first->wait()), SIGHUP);
  EXPECT_EQ(loop.run_sync(first->wait()), SIGUSR1);
  EXPECT_EQ(loop.run_sync(second->wait()), SIGHUP);
  first.reset();
  EXPECT_EQ(disposition(SIGUSR1), SIG_DFL);
  std::raise(SIGHUP);
  EXPECT_EQ(loop.run_sync(second->wait()), SIGHUP);
  second.reset();
  EXPECT_THROW(ioloop::SignalSet(loop, {SIGHUP, SIGKILL}), std::invalid_argument);
  EXPECT_EQ(disposition(SIGHUP), SIG_DFL);
}

TEST_F(Signals, ARealHandlerMayAddCallbacksUntilTheQueueIsFull) {
  static IOLoop* target = nullptr;
  static std::vector<int> ran;
  static int accepted = 0;
  target = &loop;
  std::signal(SIGUSR1, [](int) {  // NOLINT(bugprone-signal-handler)
    accepted +=
        target->add_callback_from_signal([number = accepted] { ran.push_back(number); }) ? 1 : 0;
  });
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < 300; ++i) {
      std::raise(SIGUSR1);
    }
    EXPECT_EQ(accepted, 256 * round);
    settle();
  }
  std::vector<int> in_order(512);
  std::iota(in_order.begin(), in_order.end(), 0);
  EXPECT_EQ(ran, in_order);
}

TEST_F(Signals, EachAcceptedCallbackFromManyThreadsHandlersRuns) {
  static IOLoop* target = nullptr;
  static std::atomic<long> accepted{0};
  static std::atomic<long> ran{0};
  target = &loop;
  std::signal(SIGUSR1, [](int) {  // NOLINT(bugprone-signal-handler)
    accepted += target->add_callback_from_signal([] { ++ran; }) ? 1 : 0;
  });
  const std::jthread driver([&] {
    std::array<std::jthread, 3> senders;
    for (std::jthread& sender : senders) {
      sender = std::jthread([] {
        for (int i = 0; i < 20'000; ++i) {
          std::raise(SIGUSR1);
        }
      });
    }
    senders = {};
    EXPECT_NO_THROW(test::wait_until([] { return ran == accepted; }));
    loop.stop();
  });
  loop.start();
  EXPECT_GE(ran, 256);
}

TEST_F(SignalDefaults, TurnBadWritesIntoErrorsButNotForChildren) {
  {
    const IOLoop loop;
    static_cast<void>(IOLoop());
    test::Ends pipe = test::make_pipe();
    pipe.near.reset();
    EXPECT_EQ(::write(pipe.far.get(), "x", 1), -1);
    EXPECT_EQ(errno, EPIPE);
    EXPECT_EQ(test::run_in_child([&] { test::write_text(pipe.far, "x"); }), 128 + SIGPIPE);
    EXPECT_EQ(std::system("kill -PIPE $$"), SIGPIPE);

    const ioloop::FileDescriptor file(::memfd_create("", MFD_CLOEXEC), "memfd_create");
    int error = 0;
    {
      const test::SoftLimit none(RLIMIT_FSIZE, 0);
      error = ::write(file.get(), "x", 1) < 0 ? errno : 0;
    }
    EXPECT_EQ(error, EFBIG);
  }
  EXPECT_EQ(disposition(SIGPIPE), SIG_DFL);
  EXPECT_EQ(disposition(SIGXFSZ), SIG_DFL);
}

TEST_F(SignalDefaults, AreLeftOutWhenUnwantedOffTheMainThreadOrAlreadyChosen) {
  const auto expect_untouched = [](const ioloop::LoopOptions& options, sighandler_t expected) {
    IOLoop loop(options);
    test::run_callback(loop, [&] {
      EXPECT_EQ(disposition(SIGPIPE), expected);
      EXPECT_EQ(disposition(SIGINT), expected);
    });
  };
  expect_untouched({.default_signals = false}, SIG_DFL);
  std::jthread(expect_untouched, ioloop::LoopOptions(), SIG_DFL).join();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGINT, SIG_IGN);
  expect_untouched({}, SIG_IGN);
  EXPECT_EQ(disposition(SIGINT), SIG_IGN);
}

TEST_F(SignalDefaults, CtrlCStopsTheLoopAndSaysSo) {
  IOLoop loop;
  EXPECT_EQ(disposition(SIGINT), SIG_DFL);
  for (int round = 0; round < 2; ++round) {
    const std::jthread other(
        [thread = ::gettid()] { test::wait_until_polling(thread), std::raise(SIGINT); });
    EXPECT_EQ(loop.start(), StopReason::interrupted);
  }
  loop.call_later(1ms, [&] { loop.stop(); });
  EXPECT_EQ(loop.start(), StopReason::stopped);
  EXPECT_EQ(disposition(SIGINT), SIG_DFL);
}

TEST_F(SignalDefaults, GiveWayToAHandlerAndComeBackAfterIt) {
  IOLoop loop;
  int handled = 0;
  loop.add_signal_handler(SIGINT, [&](int signo) {
    ++handled;
    loop.remove_signal_handler(signo);
    std::raise(SIGINT);
  });
  loop.add_callback([] { std::raise(SIGINT); });
  EXPECT_EQ(loop.start(), StopReason::interrupted);
  EXPECT_EQ(handled, 1);
}

TEST_F(SignalDefaults, CtrlCTwiceEndsAStuckLoop) {
  const test::Ends progress = test::make_pipe();
  const pid_t child = test::start_child([&] {
    IOLoop loop;
    test::run_callback(loop, [&] {
      std::raise(SIGINT);
      test::write_text(progress.far, "x");
      test::compute_for(1h);
    });
  });
  char byte = 0;
  ASSERT_EQ(::read(progress.near.get(), &byte, 1), 1);
  ::kill(child, SIGINT);
  EXPECT_EQ(test::wait_for_exit(child), 128 + SIGINT);
}

}  // namespace
}  // namespace signals_test
