// The cure for a stall: the same blocking call, first on the loop and then off it.

#include <unistd.h>

#include <iostream>
#include <string>

#include <ioloop/io_loop.hpp>
#include <ioloop/sleep.hpp>

using namespace std::chrono_literals;

static std::string load_profile() {
  ::usleep(200'000);  // It stands for a blocking database call.
  return "a profile";
}

static asio::awaitable<void> load_twice(ioloop::IOLoop& loop) {
  co_await ioloop::sleep(1ms);
  std::cout << "on the loop, with a report: " + load_profile() << '\n';

  const std::string profile = co_await loop.run_in_executor(load_profile);
  std::cout << "on the pool, with none: " << profile << '\n';
}

int main() try {
  ioloop::IOLoop loop;
  loop.set_blocking_log_threshold(50ms);
  loop.run_sync(load_twice(loop));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
