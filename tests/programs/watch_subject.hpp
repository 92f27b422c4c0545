// Programs that know nothing of ioloop, for ioloop-watch to watch. Each checks what it sees itself.

#pragma once

#include <sys/epoll.h>

#include <chrono>
#include <map>
#include <source_location>
#include <string_view>

namespace subject {

using Clock = std::chrono::steady_clock;
using Programs = std::map<std::string_view, void (*)()>;

Programs loop_programs();
Programs process_programs();
Programs signal_programs();
Programs stack_programs();

void check(bool holds, std::source_location where = std::source_location::current());
void stall(std::chrono::microseconds time = std::chrono::milliseconds(150));
void compute();

struct Epoll {
  int fd = ::epoll_create1(0);
  epoll_event event{};

  int wait(int timeout = 0) { return ::epoll_wait(fd, &event, 1, timeout); }

  void stall_once() {
    check(wait() == 0);
    stall();
    check(wait() == 0);
  }
};

}  // namespace subject
