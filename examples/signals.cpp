// Reloads at SIGHUP and stops at SIGTERM. It sends itself both.

#include <unistd.h>

#include <csignal>
#include <iostream>

#include <ioloop/io_loop.hpp>
#include <ioloop/signal_set.hpp>

int main() try {
  ioloop::IOLoop loop;

  // This runs on the loop, so it may do anything.
  loop.add_signal_handler(SIGHUP, [](int /*signo*/) {
    std::cout << "reloading\n";
    ::kill(::getpid(), SIGTERM);
  });

  ioloop::SignalSet stop_signals(loop, {SIGTERM, SIGINT});
  loop.run_sync([&]() -> asio::awaitable<void> {
    ::kill(::getpid(), SIGHUP);
    const int signo = co_await stop_signals.wait();
    std::cout << "stopping at signal " << signo << '\n';
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
