#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include <ioloop/diagnostics/signal_block.hpp>
#include <ioloop/multi.hpp>
#include <ioloop/subprocess.hpp>
#include <ioloop/wait_ready.hpp>

#include "support/system.hpp"
#include "support/task_test.hpp"

namespace subprocess_test {
namespace {

using namespace std::chrono_literals;
using ioloop::Stdio;
using ioloop::Subprocess;
using ioloop::SubprocessOptions;
using test::fails_with;
using testing::HasSubstr;
using testing::ThrowsMessage;

asio::awaitable<std::string> read_all(int fd) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 1; size > 0;) {
    co_await ioloop::wait_ready(fd, ioloop::Events::read);
    size = ::read(fd, block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
  co_return text;
}

bool has_no_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

class Subprocesses : public test::LoopTest {
 protected:
  std::string output_of(const std::vector<std::string>& arguments, SubprocessOptions options = {}) {
    options.output = Stdio::pipe;
    Subprocess child(loop, arguments, options);
    std::string text = loop.run_sync(read_all(child.output.get()));
    loop.run_sync(child.wait_for_exit());
    return text;
  }
};

TEST_F(Subprocesses, TalkThroughNonBlockingPipes) {
  Subprocess child(loop, {"sh", "-c", "tr a-z A-Z; echo oops >&2"},
                   {.input = Stdio::pipe, .output = Stdio::pipe, .error = Stdio::pipe});
  EXPECT_NE(::fcntl(child.output.get(), F_GETFL) & O_NONBLOCK, 0);
  EXPECT_EQ(::fcntl(child.input.get(), F_GETFD), FD_CLOEXEC);
  test::write_text(child.input, "hello");
  child.input.reset();
  EXPECT_EQ(loop.run_sync(read_all(child.output.get())), "HELLO");
  EXPECT_EQ(loop.run_sync(read_all(child.error.get())), "oops\n");
  EXPECT_EQ(loop.run_sync(child.wait_for_exit()), 0);
}

TEST_F(Subprocesses, GetTheirArgumentsAsTextAndTheirOwnSurroundings) {
  EXPECT_EQ(output_of({"printf", "[%s]", "a b", "$HOME; *", ""}), "[a b][$HOME; *][]");
  EXPECT_EQ(output_of({"env"}, {.environment = {{"A=1"}}}), "A=1\n");
  EXPECT_EQ(output_of({"pwd"}, {.directory = "/proc"}), "/proc\n");
  EXPECT_EQ(output_of({"sh", "-c", "cat; echo both >&2"},
                      {.input = Stdio::null, .error = Stdio::with_output}),
            "both\n");
  test::Ends pipe = test::make_pipe();
  test::write_text(pipe.far, "given");
  pipe.far.reset();
  EXPECT_EQ(output_of({"cat"}, {.input = pipe.near.get()}), "given");
}

TEST_F(Subprocesses, StartWithCleanSignalsAndNoStrayDescriptor) {
  const ioloop::FileDescriptor stray(::dup(STDOUT_FILENO), "dup");
  std::signal(SIGHUP, SIG_IGN);
  const ioloop::diagnostics::SignalBlock blocked;
  EXPECT_EQ(output_of({"grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"}),
            "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
  // The fourth is the one by which it reads the folder.
  EXPECT_EQ(output_of({"ls", "/proc/self/fd"}, {.input = Stdio::null}), "0\n1\n2\n3\n");
}

TEST_F(Subprocesses, ReportACodeOrASignal) {
  Subprocess failing(loop, {"sh", "-c", "exit 3"});
  EXPECT_THAT([&] { loop.run_sync(failing.wait_for_exit()); },
              ThrowsMessage<std::system_error>(HasSubstr("exited with status 3")));
  EXPECT_EQ(loop.run_sync(failing.wait()), 3);
  failing.send_signal(SIGKILL);

  Subprocess sleeper(loop, {"sleep", "1000"});
  EXPECT_THAT([&] { loop.run_sync(sleeper.wait(), 1ms); }, fails_with(test::timed_out));
  EXPECT_EQ(sleeper.status(), std::nullopt);
  EXPECT_THROW(sleeper.send_signal(1000), std::system_error);
  sleeper.send_signal(SIGTERM);
  EXPECT_THAT([&] { loop.run_sync(sleeper.wait_for_exit()); },
              fails_with({-SIGTERM, ioloop::exit_category()}));
  EXPECT_EQ(sleeper.status(), -SIGTERM);
}

TEST_F(Subprocesses, ThatCannotStartSayWhyAndLeaveNothing) {
  const long descriptors = test::count_entries("/proc/self/fd");
  EXPECT_THAT([&] { output_of({"no-such-program"}); },
              ThrowsMessage<std::system_error>(HasSubstr("'no-such-program': No such file")));
  EXPECT_THAT([&] { output_of({"true"}, {.directory = "/no/where"}); },
              ThrowsMessage<std::system_error>(HasSubstr("in '/no/where'")));
  EXPECT_THROW(output_of({}), std::invalid_argument);
  EXPECT_THROW(output_of({"pwd"}, {.directory = std::string("/\0x", 3)}), std::invalid_argument);
  EXPECT_THROW(output_of({"echo", std::string("a\0b", 3)}), std::invalid_argument);
  EXPECT_EQ(test::count_entries("/proc/self/fd"), descriptors);
  EXPECT_TRUE(has_no_children());
}

TEST_F(Subprocesses, MakeAPipeline) {
  const Subprocess first(loop, {"sh", "-c", "sleep 0.1; echo late"}, {.output = Stdio::pipe});
  EXPECT_EQ(output_of({"cat"}, {.input = first.output.get()}), "late\n");
  EXPECT_NE(::fcntl(first.output.get(), F_GETFL) & O_NONBLOCK, 0);
}

TEST_F(Subprocesses, MayMoveBeforeTheirWaitsBegin) {
  std::vector<Subprocess> children;
  std::vector<asio::awaitable<int>> waits;
  for (const std::string code : {"1", "2", "3"}) {
    const std::vector<std::string> arguments{"sh", "-c", "exit " + code};
    waits.push_back(children.emplace_back(loop, arguments).wait());
  }
  EXPECT_THAT(loop.run_sync(ioloop::multi(std::move(waits))), testing::ElementsAre(1, 2, 3));
}

TEST_F(Subprocesses, ReapNoOtherChild) {
  const pid_t other = test::start_child([] { ::_exit(9); });
  EXPECT_EQ(output_of({"true"}), "");
  EXPECT_EQ(test::wait_for_exit(other), 9);
}

TEST_F(Subprocesses, SayWhenTheStatusIsLost) {
  std::signal(SIGCHLD, SIG_IGN);
  Subprocess child(loop, {"true"});
  EXPECT_THAT([&] { loop.run_sync(child.wait()); }, fails_with({ECHILD, std::system_category()}));
}

TEST_F(Subprocesses, AreKilledAndReapedWhicheverGoesFirst) {
  static_cast<void>(Subprocess(loop, {"sleep", "1000"}));
  test::wait_until([&] { return ioloop::ManualClock(loop).run_for(0s), has_no_children(); });

  std::optional<ioloop::IOLoop> brief(std::in_place);
  std::optional<Subprocess> child(std::in_place, *brief, std::vector<std::string>{"sleep", "1000"});
  brief.reset();
  EXPECT_FALSE(has_no_children());
  child.reset();
  EXPECT_TRUE(has_no_children());
}

}  // namespace
}  // namespace subprocess_test
