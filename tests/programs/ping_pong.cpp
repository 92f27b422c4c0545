// ping_pong off|itimer|thread_timer: passes a byte through a pipe 1,000 times, each time with a
// callback and a timeout that is put off, between two calls of getppid that mark it in a trace.

#include <unistd.h>

#include <array>
#include <string_view>

#include <ioloop/io_loop.hpp>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const std::string_view mode = argc == 2 ? argv[1] : "off";
  std::array<int, 2> pipe{};
  if (::pipe(pipe.data()) != 0) {
    return 1;
  }
  ioloop::IOLoop loop({.poll_interval = 1h});
  if (mode == "itimer") {
    loop.set_blocking_log_threshold(1h);
  } else if (mode == "thread_timer") {
    loop.set_blocking_log_threshold(1h, {.trigger = ioloop::Trigger::thread_timer});
  }

  int rounds = 0;
  char byte = 'x';
  const ioloop::Timeout timeout = loop.call_later(1h, [] {});
  const auto send = [&] {
    ++rounds;
    if (rounds == 2 || rounds == 1002) {
      ::getppid();
    }
    if (rounds == 1002 || ::write(pipe[1], &byte, 1) != 1) {
      loop.stop();
    }
  };
  const auto receive = [&](int fd, ioloop::Events /*ready*/) {
    if (::read(fd, &byte, 1) == 1) {
      loop.reset_timeout(timeout, 1h);
      loop.update_handler(fd, ioloop::Events::read);
      loop.add_callback(send);
    }
  };
  loop.add_handler(pipe[0], receive, ioloop::Events::read);
  loop.add_callback(send);
  loop.start();
}
