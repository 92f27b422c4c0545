#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <ioloop/fork_processes.hpp>

#include "support/loop_test.hpp"
#include "support/soft_limit.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace fork_processes_test {
namespace {

using namespace std::chrono_literals;
using ioloop::SupervisorOptions;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

char state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
  return line.at(line.rfind(") ") + 2);
}

ioloop::FileDescriptor open_terminal() {
  ioloop::FileDescriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY), "posix_openpt");
  EXPECT_EQ(::unlockpt(terminal.get()), 0);
  return terminal;
}

void lead_session_on(const ioloop::FileDescriptor& terminal) {
  ::setsid();
  ASSERT_EQ(::ioctl(::open(::ptsname(terminal.get()), O_RDWR), TIOCSCTTY, 0), 0);
}

// Runs a supervisor in a child. It and its workers write lines to one pipe, whose end comes only
// when they have all gone.
class Workers : public testing::Test {
 protected:
  void supervise(
      int count, const std::function<int(int id)>& worker, SupervisorOptions options = {},
      const std::function<void()>& prepare = [] {}) {
    supervisor = test::start_child([&] {
      std::signal(SIGINT, SIG_DFL);
      std::signal(SIGHUP, SIG_DFL);
      prepare();
      options.logger = test::logger_calling([this](const std::string& line) { say(line); });
      try {
        ::_exit(worker(ioloop::fork_processes(count, options)));
      } catch (const std::runtime_error& error) {
        say(error.what());
        ::_exit(42);
      }
    });
    pipe_.far.reset();
  }

  void keep_pipe_across_exec() const { ::fcntl(pipe_.far.get(), F_SETFD, 0); }
  void say(const std::string& line) const { test::write_text(pipe_.far, line + "\n"); }

  // Up to `count` lines; by default, all until the end.
  [[nodiscard]] std::vector<std::string> hear(std::size_t count = ~std::size_t{0}) const {
    std::vector<std::string> lines;
    std::string line;
    for (char c = 0; lines.size() < count && ::read(pipe_.near.get(), &c, 1) == 1;) {
      c == '\n' ? lines.push_back(std::exchange(line, "")) : line.push_back(c);
    }
    return lines;
  }

  // A worker that tells of each signal, and stops at SIGTERM or SIGINT.
  [[nodiscard]] int serve() const {
    ioloop::IOLoop loop;
    loop.add_signal_handler(SIGHUP, [&](int) { say("reload"); });
    loop.add_signal_handler(SIGTERM, [&](int) { loop.stop(); });
    loop.add_callback([&] { say("ready"); });
    if (loop.start() == ioloop::StopReason::interrupted) {
      std::this_thread::sleep_for(100ms);  // Time for a second SIGINT to kill it.
    }
    say("stopped");
    return 0;
  }

  pid_t supervisor = 0;

 private:
  test::Ends pipe_ = test::make_pipe();
};

TEST_F(Workers, GetTheirIdsAndAreNotRestartedAfterSuccess) {
  supervise(3, [&](int id) { return say(std::to_string(id)), 0; });
  EXPECT_THAT(hear(), UnorderedElementsAre("0", "1", "2"));
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, AreOneForEachCpuByDefault) {
  supervise(0, [&](int) { return say("here"), 0; });
  EXPECT_EQ(hear().size(), std::thread::hardware_concurrency());
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, ThatFailAreRestartedWithBackOffUntilTheBudgetIsSpent) {
  const auto start = ioloop::Clock::now();
  const auto worker = [&](int id) { return id == 0 ? ::pause() : std::raise(SIGKILL); };
  supervise(2, worker, {.max_restarts = 3, .first_back_off = 20ms},
            [] { std::signal(SIGCHLD, SIG_IGN); });
  const std::string failed =
      "Worker 1 failed: the process was killed by SIGKILL; restarting it in ";
  EXPECT_THAT(hear(), ElementsAre(failed + "20 ms", failed + "40 ms", failed + "80 ms",
                                  HasSubstr("giving up after 3 restarts")));
  EXPECT_GE(ioloop::Clock::now() - start, 140ms);
  EXPECT_EQ(test::wait_for_exit(supervisor), 42);
}

TEST_F(Workers, AreSentReloadsAndTermination) {
  supervise(2, [&](int) { return serve(); });
  EXPECT_THAT(hear(2), ElementsAre("ready", "ready"));
  ::kill(supervisor, SIGHUP);
  EXPECT_THAT(hear(2), ElementsAre("reload", "reload"));
  ::kill(supervisor, SIGTERM);
  EXPECT_THAT(hear(), ElementsAre("stopped", "stopped"));
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, GetATerminalsCtrlCOnlyOnce) {
  const ioloop::FileDescriptor terminal = open_terminal();
  supervise(2, [&](int) { return serve(); }, {}, [&] { lead_session_on(terminal); });
  EXPECT_THAT(hear(2), ElementsAre("ready", "ready"));
  test::write_text(terminal, "\x03");
  EXPECT_THAT(hear(), ElementsAre("stopped", "stopped"));
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, GetACtrlCFromJustBeforeTheirFork) {
  static ioloop::FileDescriptor terminal;
  terminal = open_terminal();
  const auto press_at_the_fork = [] {
    lead_session_on(terminal);
    ::pthread_atfork([] { ::ioctl(terminal.get(), TIOCSIG, SIGINT); }, nullptr, nullptr);
  };
  supervise(1, [](int) { return ::pause(); }, {}, press_at_the_fork);
  EXPECT_THAT(hear(), testing::IsEmpty());
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, ThatEndByTheSignalThatTheSupervisorGotTooHaveNotFailed) {
  const auto worker = [&](int) {
    test::wait_until([] { return state_of(::getppid()) == 'S'; });
    return say(std::to_string(::getpid())), ::pause();
  };
  supervise(1, worker, {.max_restarts = 0});
  const pid_t pid = std::stoi(hear(1).at(0));
  ::kill(supervisor, SIGSTOP);
  ::waitpid(supervisor, nullptr, WUNTRACED);
  ::kill(supervisor, SIGTERM);
  ::kill(pid, SIGTERM);
  test::wait_until([pid] { return state_of(pid) == 'Z'; });
  ::kill(supervisor, SIGCONT);
  EXPECT_THAT(hear(), testing::IsEmpty());
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, ThatWillNotStopAreKilledAfterTheGraceEvenIfOnStopThrows) {
  const auto stubborn = [&](int) { return std::signal(SIGTERM, SIG_IGN), say("ready"), ::pause(); };
  supervise(1, stubborn, {.grace = 50ms, .on_stop = [] { throw std::runtime_error("boom"); }});
  EXPECT_THAT(hear(1), ElementsAre("ready"));
  ::kill(supervisor, SIGTERM);
  EXPECT_THAT(hear(),
              ElementsAre(HasSubstr("boom"),
                          "Worker 0 did not stop cleanly: the process was killed by SIGKILL"));
  EXPECT_EQ(test::wait_for_exit(supervisor), 1);
}

TEST_F(Workers, ThatCannotAllStartGiveTheCauseEvenIfOnStopThrows) {
  std::optional<test::SoftLimit> few;
  supervise(
      100, [](int) { return ::pause(); }, {.on_stop = [] { throw std::runtime_error("boom"); }},
      [&] { few.emplace(RLIMIT_NOFILE, test::count_entries("/proc/self/fd") + 20); });
  EXPECT_THAT(hear(), ElementsAre(HasSubstr("boom"), HasSubstr("Too many open files")));
  EXPECT_EQ(test::wait_for_exit(supervisor), 42);
}

TEST_F(Workers, AreNotRestartedOnceTerminationHasCome) {
  supervise(1, [](int) { return 7; }, {.first_back_off = 1h, .longest_back_off = 1h});
  EXPECT_THAT(hear(1), ElementsAre(HasSubstr("exited with status 7")));
  ::kill(supervisor, SIGTERM);
  EXPECT_THAT(hear(), testing::IsEmpty());
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

TEST_F(Workers, DieWithAKilledSupervisorEvenAfterChangingUser) {
  supervise(
      3,
      [&](int id) {
        constexpr uid_t nobody = 65534;
        say(id == 1 && ::geteuid() == 0 && ::setuid(nobody) != 0 ? "setuid failed" : "ready");
        return id == 2 ? ::execlp("sleep", "sleep", "1000", nullptr) : ::pause();
      },
      {}, [&] { keep_pipe_across_exec(); });
  EXPECT_THAT(hear(3), testing::Each("ready"));
  ::kill(supervisor, SIGKILL);
  EXPECT_THAT(hear(), testing::IsEmpty());
  EXPECT_EQ(test::wait_for_exit(supervisor), 128 + SIGKILL);
}

TEST_F(Workers, EachHaveAWorkingWatchdog) {
  supervise(2, [&](int) {
    test::Watched watched;
    const auto report = watched.stall([&] { watched.compute(); });
    say(report.thread == ::getpid() ? report.culprit()->function : "another thread");
    return 0;
  });
  EXPECT_THAT(hear(), ElementsAre(HasSubstr("Watched::compute"), HasSubstr("Watched::compute")));
  EXPECT_EQ(test::wait_for_exit(supervisor), 0);
}

}  // namespace
}  // namespace fork_processes_test
