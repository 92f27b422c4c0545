// Waits for several slow things at once, and gives up on one that is too slow.

#include <iostream>
#include <string>
#include <vector>

#include <ioloop/io_loop.hpp>
#include <ioloop/multi.hpp>
#include <ioloop/sleep.hpp>
#include <ioloop/with_timeout.hpp>

using namespace std::chrono_literals;

static asio::awaitable<std::string> fetch(std::string name, ioloop::Duration takes) {
  co_await ioloop::sleep(takes);
  co_return "got " + name;
}

static asio::awaitable<void> fetch_all() {
  std::vector<asio::awaitable<std::string>> fetches;
  fetches.push_back(fetch("users", 30ms));
  fetches.push_back(fetch("orders", 10ms));
  const std::vector<std::string> replies = co_await ioloop::multi(std::move(fetches));
  for (const std::string& reply : replies) {
    std::cout << reply << '\n';
  }

  try {
    co_await ioloop::with_timeout(20ms, fetch("archive", 1h));
  } catch (const std::system_error& error) {
    std::cout << "archive: " << error.what() << '\n';
  }
}

int main() try {
  ioloop::IOLoop loop;
  loop.run_sync(fetch_all);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
