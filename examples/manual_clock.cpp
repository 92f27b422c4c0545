// Checks a day of timer code in no time.

#include <iostream>

#include <ioloop/io_loop.hpp>
#include <ioloop/manual_clock.hpp>
#include <ioloop/periodic_callback.hpp>

using namespace std::chrono_literals;

int main() try {
  ioloop::IOLoop loop;
  ioloop::ManualClock clock(loop);

  int backups = 0;
  ioloop::PeriodicCallback hourly(loop, [&] { ++backups; }, 1h);
  hourly.start();

  clock.run_for(24h);
  std::cout << backups << " backups\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
