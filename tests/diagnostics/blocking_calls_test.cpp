// A blocking call in a watched callback returns what it would have unwatched, and never sooner.

#include "blocking_calls.hpp"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "capture/program_call.hpp"
#include "no_cancellation.hpp"
#include "support/loop_test.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"

namespace blocking_calls_test {
namespace {

using blocking_calls::large;
using blocking_calls::outcome;
using blocking_calls::pattern;
using blocking_calls::write_pattern;
using ioloop::Clock;
using ioloop::FileDescriptor;
using ioloop::Trigger;
using ioloop::diagnostics::as_argument;

constexpr int wait_ms = 150;
constexpr std::chrono::milliseconds wait{wait_ms};
constexpr timespec wait_spec{.tv_sec = 0, .tv_nsec = wait_ms * 1'000'000L};
constexpr timeval wait_value{.tv_sec = 0, .tv_usec = wait_ms * 1000L};

std::jthread after_the_wait(const std::function<void()>& action) {
  return std::jthread([action] { std::this_thread::sleep_for(wait), action(); });
}

test::Ends with_timeouts(test::Ends ends) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(ends.near.get(), SOL_SOCKET, option, &wait_value, sizeof wait_value);
  }
  return ends;
}

std::array<iovec, 4> pieces() {
  char* data = pattern().data();
  return {{{data, 10}, {data + 10, large - 1010}, {data, 0}, {data + large - 1000, 1000}}};
}

// Sends the pattern to a reader that starts late, and checks what arrives.
long send_pattern(FileDescriptor out, const FileDescriptor& in,
                  const std::function<long(int)>& send) {
  const std::jthread reader =
      after_the_wait([&] { EXPECT_TRUE(test::read_to_end(in) == pattern()); });
  const long result = outcome(send(out.get()));
  out.reset();
  return result;
}

long send_on(test::Ends ends, const std::function<long(int)>& send) {
  return send_pattern(std::move(ends.far), ends.near, send);
}

struct Call {
  const char* name;
  long expected;
  std::function<long()> make;
};

std::vector<Call> sleeps_and_polls() {
  return {
      {"sleep", 0, [] { return ::sleep(1); }},
      {"usleep", 0, [] { return outcome(::usleep(wait_ms * 1000)); }},
      {"sleep_for", 0, [] { return std::this_thread::sleep_for(wait), 0; }},
      {"clock_nanosleep", 0,
       [] { return ::clock_nanosleep(CLOCK_MONOTONIC, 0, &wait_spec, nullptr); }},
      {"clock_nanosleep_until", 0,
       [] {
         const timespec until = ioloop::to_timespec((Clock::now() + wait).time_since_epoch());
         return ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
       }},
      {"poll", 0, [] { return outcome(::poll(nullptr, 0, wait_ms)); }},
      {"poll_until_ready", POLLIN,
       [] {
         const test::Ends pipe = test::make_pipe();
         const std::jthread writer = after_the_wait([&] { test::write_text(pipe.far, "x"); });
         pollfd entry{.fd = pipe.near.get(), .events = POLLIN, .revents = 0};
         return outcome(::poll(&entry, 1, -1)) * entry.revents;
       }},
      {"ppoll", 0, [] { return outcome(::ppoll(nullptr, 0, &wait_spec, nullptr)); }},
      {"select", 0,
       [] {
         timeval timeout = wait_value;
         return outcome(::select(0, nullptr, nullptr, nullptr, &timeout));
       }},
      {"pselect", 0,
       [] { return outcome(::pselect(0, nullptr, nullptr, nullptr, &wait_spec, nullptr)); }},
      {"epoll_wait", 0,
       [] {
         epoll_event event{};
         return outcome(::epoll_wait(FileDescriptor(::epoll_create1(0)).get(), &event, 1, wait_ms));
       }},
      {"sem_timedwait", -ETIMEDOUT,
       [] {
         sem_t empty;
         ::sem_init(&empty, 0, 0);
         const timespec until =
             ioloop::to_timespec((std::chrono::system_clock::now() + wait).time_since_epoch());
         return outcome(::sem_timedwait(&empty, &until));
       }},
      {"sigtimedwait", -EAGAIN,
       [] {
         const sigset_t none{};
         return outcome(::sigtimedwait(&none, nullptr, &wait_spec));
       }},
  };
}

std::vector<Call> numbers_on_the_stack() {
  const auto sleep_by = [](StackCall* call) {
    return [call] { return call(as_argument(&wait_spec), 0, 0, 0, 0, 0, SYS_nanosleep); };
  };
  return {{"made_directly", 0, sleep_by(call_directly)},
          {"made_by_stub", 0, sleep_by(call_by_stub)},
          {"made_by_stub_with_frame_pointer", 0, sleep_by(call_by_stub_with_frame_pointer)}};
}

std::vector<Call> reads() {
  static std::array<char, 8> buffer;
  return {
      {"recv_with_timeout", -EAGAIN,
       [] {
         return outcome(
             ::recv(with_timeouts(test::make_tcp_pair()).near.get(), buffer.data(), 1, 0));
       }},
      {"read_with_timeout", -EAGAIN,
       [] {
         return outcome(::read(with_timeouts(test::make_tcp_pair()).near.get(), buffer.data(), 1));
       }},
      {"recvfrom_with_timeout", -EAGAIN,
       [] {
         return outcome(::recvfrom(with_timeouts(test::make_tcp_pair()).near.get(), buffer.data(),
                                   1, 0, nullptr, nullptr));
       }},
      {"recv", 3,
       [] {
         const test::Ends ends = test::make_tcp_pair();
         const std::jthread writer = after_the_wait([&] { test::write_text(ends.far, "abc"); });
         return outcome(::recv(ends.near.get(), buffer.data(), buffer.size(), 0));
       }},
      {"recvmmsg_with_its_own_timeout", 1,
       [] {
         const test::Ends ends = test::make_socket_pair();
         const std::jthread writer = after_the_wait([&] { test::write_text(ends.far, "abc"); });
         iovec space{buffer.data(), buffer.size()};
         mmsghdr message{};
         message.msg_hdr.msg_iov = &space;
         message.msg_hdr.msg_iovlen = 1;
         timespec timeout{.tv_sec = 1000, .tv_nsec = 0};
         return outcome(::recvmmsg(ends.near.get(), &message, 1, 0, &timeout));
       }},
      {"recv_waitall", 8,
       [] {
         const test::Ends ends = test::make_tcp_pair();
         test::write_text(ends.far, "abc");
         const std::jthread writer = after_the_wait([&] { test::write_text(ends.far, "defghij"); });
         const long size = ::recv(ends.near.get(), buffer.data(), buffer.size(), MSG_WAITALL);
         EXPECT_EQ(std::string_view(buffer.data(), buffer.size()), "abcdefgh");
         return outcome(size);
       }},
  };
}

std::vector<Call> writes() {
  return {
      {"write_to_pipe", large, [] { return send_on(test::make_pipe(), write_pattern); }},
      {"write_to_tcp", large, [] { return send_on(test::make_tcp_pair(), write_pattern); }},
      {"send", large,
       [] {
         return send_on(test::make_socket_pair(),
                        [](int fd) { return ::send(fd, pattern().data(), large, MSG_NOSIGNAL); });
       }},
      {"writev", large,
       [] {
         return send_on(test::make_pipe(), [](int fd) { return ::writev(fd, pieces().data(), 4); });
       }},
      {"sendmsg", large,
       [] {
         auto vector = pieces();
         msghdr message{};
         message.msg_iov = vector.data();
         message.msg_iovlen = vector.size();
         return send_on(test::make_tcp_pair(), [&](int fd) { return ::sendmsg(fd, &message, 0); });
       }},
      {"sendfile", large,
       [] {
         const FileDescriptor file(::memfd_create("pattern", MFD_CLOEXEC), "memfd_create");
         test::write_text(file, pattern());
         off_t offset = 0;
         return send_on(test::make_tcp_pair(),
                        [&](int fd) { return ::sendfile(fd, file.get(), &offset, large); });
       }},
      {"write_that_times_out_then_fails", -EAGAIN,
       [] {
         const test::Ends ends = with_timeouts(test::make_socket_pair());
         EXPECT_GT(write_pattern(ends.near.get()), 0);
         return outcome(write_pattern(ends.near.get()));
       }},
      {"write_cut_off_leaves_the_reset_for_the_next", -ECONNRESET,
       [] {
         test::Ends ends = test::make_tcp_pair();
         const std::jthread closer([&] {
           pollfd entry{.fd = ends.far.get(), .events = POLLIN, .revents = 0};
           ::poll(&entry, 1, -1);
           std::this_thread::sleep_for(wait);
           ends.far.reset();
         });
         EXPECT_GT(write_pattern(ends.near.get()), 0);
         return outcome(write_pattern(ends.near.get()));
       }},
  };
}

std::vector<Call> all_calls() {
  std::vector<Call> calls;
  for (const auto& group : {sleeps_and_polls(), numbers_on_the_stack(), reads(), writes()}) {
    calls.insert(calls.end(), group.begin(), group.end());
  }
  return calls;
}

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Call& call, std::ostream* out) { *out << call.name; }

using BlockingCall = testing::TestWithParam<Call>;

TEST_P(BlockingCall, ReturnsTheSameWatchedOrNot) {
  pattern();  // Or making it would use up the wait.
  const auto check = [] {
    const auto start = Clock::now();
    EXPECT_EQ(GetParam().make(), GetParam().expected);
    EXPECT_GE(Clock::now() - start, wait);
  };
  check();
  for (const Trigger trigger : {Trigger::itimer, Trigger::thread_timer}) {
    test::Watched watched(trigger);
    test::run_callback(watched.loop, check);
    EXPECT_GE(watched.recoveries.wait_for(0).duration, wait);
  }
  // glibc now takes the path that it takes in a program with one thread.
  const ioloop::diagnostics::NoCancellation no_cancellation;
  test::Watched watched;
  test::run_callback(watched.loop, check);
}

INSTANTIATE_TEST_SUITE_P(, BlockingCall, testing::ValuesIn(all_calls()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace blocking_calls_test
