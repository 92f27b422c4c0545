// Three tasks take jobs from a bounded queue, and share one printer under a lock.

#include <iostream>
#include <vector>

#include <ioloop/io_loop.hpp>
#include <ioloop/locks.hpp>
#include <ioloop/multi.hpp>
#include <ioloop/queue.hpp>
#include <ioloop/sleep.hpp>

using namespace std::chrono_literals;

static asio::awaitable<void> produce(ioloop::Queue<int>& jobs) {
  for (int job = 1; job <= 6; ++job) {
    co_await jobs.put(job);  // Waits while the queue is full.
  }
  jobs.close();
}

static asio::awaitable<void> work(ioloop::Queue<int>& jobs, ioloop::Lock& printer) {
  while (true) {
    const auto [closed, job] = co_await jobs.get(ioloop::as_tuple(asio::use_awaitable));
    if (closed) {
      co_return;
    }
    const ioloop::Permit turn = co_await printer.scoped();
    std::cout << "job " << job;
    co_await ioloop::sleep(5ms);
    std::cout << " done\n";
  }
}

int main() try {
  ioloop::IOLoop loop;
  ioloop::Queue<int> jobs(loop, 2);
  ioloop::Lock printer(loop);

  std::vector<asio::awaitable<void>> tasks;
  tasks.push_back(produce(jobs));
  for (int i = 0; i < 3; ++i) {
    tasks.push_back(work(jobs, printer));
  }
  loop.run_sync(ioloop::multi(std::move(tasks)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
