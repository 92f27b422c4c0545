// Two worker processes under a supervisor, each with a watched loop. One that fails is restarted.

#include <iostream>
#include <string>

#include <ioloop/fork_processes.hpp>
#include <ioloop/io_loop.hpp>

using namespace std::chrono_literals;

int main() try {
  // A server would bind its sockets here, for the workers to share.
  const int id = ioloop::fork_processes(2);

  ioloop::IOLoop loop;
  loop.set_blocking_log_threshold(50ms);
  loop.add_signal_handler(SIGTERM, [&](int /*signo*/) { loop.stop(); });
  loop.call_later(100ms, [&] { loop.stop(); });
  loop.start();
  std::cout << "worker " + std::to_string(id) + " is done\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
