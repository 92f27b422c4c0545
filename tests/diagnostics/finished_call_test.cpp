// Which calls the signal handler finishes, and what may still end one.

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "blocking_calls.hpp"
#include "capture/program_call.hpp"
#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace finished_call_test {
namespace {

using namespace std::chrono_literals;
using blocking_calls::large;
using blocking_calls::outcome;
using blocking_calls::pattern;
using blocking_calls::write_pattern;
using ioloop::FileDescriptor;
using ioloop::diagnostics::as_argument;

WITH_BOTH_TRIGGERS(FinishedCall);

TEST_P(FinishedCall, IsStillInterruptedByTheProgramsOwnSignal) {
  std::signal(SIGUSR1, [](int) {});
  const test::Ends pipe = test::make_pipe();
  const std::vector<std::pair<long, std::function<long()>>> calls{
      {-EINTR, [] { return outcome(::pause()); }},
      {-EINTR, [] { return outcome(::poll(nullptr, 0, -1)); }},
      {-EINTR, [] { return outcome(::usleep(1'000'000'000)); }},
      {::fcntl(pipe.far.get(), F_GETPIPE_SZ), [&] { return write_pattern(pipe.far.get()); }},
  };
  pattern();
  for (const auto& call : calls) {
    const std::size_t index = stalls.size();
    // Again and again, as any sender must who cannot know that the call has begun.
    const std::jthread sender([&, thread = ::gettid()](const std::stop_token& done) {
      for (stalls.wait_for(index); !done.stop_requested(); std::this_thread::sleep_for(20ms)) {
        ::tgkill(::getpid(), thread, SIGUSR1);
      }
    });
    test::run_callback(loop, [&] { EXPECT_EQ(call.second(), call.first); });
  }
}

TEST_P(FinishedCall, IsNeverOneThatTheProgramsSignalHasEnded) {
  struct sigaction slow{};
  slow.sa_handler = [](int) { test::compute_for(3 * threshold); };
  ::sigfillset(&slow.sa_mask);
  ::sigaction(SIGUSR1, &slow, nullptr);
  sigset_t all_others = slow.sa_mask;
  ::sigdelset(&all_others, SIGUSR1);
  const test::Ends pipe = test::make_pipe();
  char byte = 0;
  const std::vector<std::pair<long, std::function<long()>>> calls{
      {SYS_rt_sigsuspend, [&] { return ::sigsuspend(&all_others); }},
      {SYS_ppoll, [&] { return ::ppoll(nullptr, 0, nullptr, &all_others); }},
      {SYS_pselect6, [&] { return ::pselect(0, nullptr, nullptr, nullptr, nullptr, &all_others); }},
      {SYS_read, [&] { return ::read(pipe.near.get(), &byte, 1); }},
  };
  for (const auto& call : calls) {
    const std::jthread sender([&, thread = ::gettid()] {
      test::wait_until_in_call(thread, call.first);
      ::tgkill(::getpid(), thread, SIGUSR1);
    });
    test::run_callback(loop, [&] { EXPECT_EQ(outcome(call.second()), -EINTR); });
  }
}

// A cancellation that comes during a capture sends no signal, and the call is past glibc's check
// for one. Our copy of the stub has no such check, so one that comes before the call is in that
// state.
TEST_P(FinishedCall, EndsAtACancellationThatHasNotInterruptedIt) {
  const test::Ends pipe = test::make_pipe();
  const timespec forever{.tv_sec = 1000, .tv_nsec = 0};
  char byte = 0;
  const std::vector<std::function<void()>> calls{
      [&] { call_by_stub(as_argument(&forever), 0, 0, 0, 0, 0, SYS_nanosleep); },
      [&] { call_by_stub(pipe.near.get(), as_argument(&byte), 1, 0, 0, 0, SYS_read); },
  };
  for (const auto& call : calls) {
    test::Watched watched(GetParam());
    watched.loop.add_callback([&] {
      ::pthread_cancel(::pthread_self());
      call();
      ADD_FAILURE() << "the call returned";
    });
    watched.watch(500ms);  // Long enough for the call to have begun.
    std::thread([&] { watched.loop.start(); }).join();
    EXPECT_GE(watched.stalls.wait_for(0).blocked_for, 500ms);
  }
}

TEST_P(FinishedCall, MayBeACopyFromFileToFile) {
  watch(200us);
  const FileDescriptor from(::memfd_create("from", MFD_CLOEXEC), "memfd_create");
  const FileDescriptor to(::memfd_create("to", MFD_CLOEXEC), "memfd_create");
  test::write_text(from, pattern());
  off_t offset = 0;
  test::run_callback(
      loop, [&] { EXPECT_EQ(::sendfile(to.get(), from.get(), &offset, large * 2), large); });
  offset = 0;
  test::run_callback(loop, [&] {
    EXPECT_EQ(::copy_file_range(from.get(), &offset, to.get(), nullptr, large, 0), large);
  });
  ::lseek(to.get(), 0, SEEK_SET);
  EXPECT_TRUE(test::read_to_end(to) == pattern() + pattern());
}

TEST_P(FinishedCall, IsNeverOneThatMayComeBackShort) {
  watch(20us);
  const test::Ends pipe = test::make_pipe();
  ::fcntl(pipe.far.get(), F_SETFL, O_NONBLOCK);
  const long capacity = ::fcntl(pipe.far.get(), F_GETPIPE_SZ);
  std::string buffer(pattern());
  for (int round = 0; round < 200; ++round) {
    test::run_callback(loop, [&] {
      for (int i = 0; i < 5; ++i) {
        EXPECT_EQ(write_pattern(pipe.far.get()), capacity);
        EXPECT_EQ(::read(pipe.near.get(), buffer.data(), buffer.size()), capacity);
      }
    });
  }
  EXPECT_GE(stalls.wait_for(0).blocked_for, 20us);
}

TEST_P(FinishedCall, MayBeALongReadOfRandomBytes) {
  watch(200us);
  const FileDescriptor source(::open("/dev/urandom", O_RDONLY | O_CLOEXEC), "open");
  std::string buffer(large * 4, '\0');
  test::run_callback(
      loop, [&] { EXPECT_EQ(::read(source.get(), buffer.data(), buffer.size()), large * 4); });
  test::run_callback(loop,
                     [&] { EXPECT_EQ(::getrandom(buffer.data(), buffer.size(), 0), large * 4); });
  EXPECT_GE(stalls.wait_for(1).blocked_for, 200us);
}

TEST_P(FinishedCall, LeavesErrnoAlone) {
  stall([&] {
    errno = ENOTTY;
    compute();
    EXPECT_EQ(errno, ENOTTY);
  });
}

}  // namespace
}  // namespace finished_call_test
