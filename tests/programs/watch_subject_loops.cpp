// Loops, and threads that come and go.

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <thread>

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

#include "watch_subject.hpp"

namespace subject {
namespace {

using namespace std::chrono_literals;

void asio_timer() {
  asio::io_context context;
  asio::steady_timer timer(context, 1ms);
  timer.async_wait([](asio::error_code) { stall(); });
  context.run();
}

void cancels() {
  static bool unwound = false;
  struct Witness {
    ~Witness() { unwound = true; }
  };
  std::thread thread([] {
    const Witness witness;
    Epoll epoll;
    epoll.wait();
    epoll.wait(-1);
  });
  stall();
  ::pthread_cancel(thread.native_handle());
  thread.join();
  check(unwound);
}

// The process ends with its last thread, so none of the watch's may stay.
void threads() {
  for (int i = 0; i < 3; ++i) {
    std::thread([] {
      Epoll epoll;
      epoll.wait();
      epoll.stall_once();
    }).detach();
  }
  Epoll().wait();
  ::pthread_exit(nullptr);
}

void moves_on() {
  std::array<std::jthread, 8> crowd;
  for (auto& thread : crowd) {
    thread = std::jthread([] {
      Epoll().wait();
      stall(300ms);
    });
  }
}

void closes_its_epoll() {
  Epoll epoll;
  epoll.wait();
  ::close(epoll.fd);
  compute();
}

void serves() {
  Epoll epoll;
  epoll.wait();
  std::puts("ready");
  std::fflush(stdout);
  epoll.wait(60'000);
}

void hangs() {
  Epoll().wait();
  stall(60s);
}

}  // namespace

Programs loop_programs() {
  return {
      {"asio", asio_timer},
      {"cancels", cancels},
      {"threads", threads},
      {"moves-on", moves_on},
      {"closes-its-epoll", closes_its_epoll},
      {"serves", serves},
      {"hangs", hangs},
  };
}

}  // namespace subject
