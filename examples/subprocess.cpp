// Runs a program, and reads its output without blocking the loop.

#include <unistd.h>

#include <array>
#include <iostream>

#include <ioloop/io_loop.hpp>
#include <ioloop/subprocess.hpp>
#include <ioloop/wait_ready.hpp>

using namespace std::chrono_literals;

static asio::awaitable<void> copy_output(ioloop::Subprocess& child) {
  std::array<char, 4096> block{};
  while (true) {
    co_await ioloop::wait_ready(child.output.get(), ioloop::Events::read);
    const ssize_t size = ::read(child.output.get(), block.data(), block.size());
    if (size < 0) {
      ioloop::throw_errno("read");
    }
    if (size == 0) {
      break;
    }
    std::cout.write(block.data(), size);
  }
  co_await child.wait_for_exit();  // Throws unless it exited with 0.
}

int main() try {
  ioloop::IOLoop loop;
  ioloop::Subprocess child(loop, {"uname", "-s"}, {.output = ioloop::Stdio::pipe});
  loop.run_sync(copy_output(child), 1min);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
