#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include <spdlog/logger.h>

#include <ioloop/detail/on_exit.hpp>
#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/fork_processes.hpp>
#include <ioloop/io_loop.hpp>
#include <ioloop/subprocess.hpp>

#include "process/child.hpp"
#include "process/lifeline.hpp"
#include "signals/claims.hpp"

namespace ioloop {
namespace {

// A terminal sends these to the whole process group.
constexpr std::array terminal_keys{SIGINT, SIGQUIT};

class Supervisor {
 public:
  Supervisor(int count, SupervisorOptions options)
      : options_(std::move(options)), workers_(static_cast<std::size_t>(count)) {
    for (const int signo : {SIGHUP, SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGQUIT}) {
      const auto previous = loop_.add_signal_handler(signo, [this](int own) { on_signal(own); });
      if (previous.kind() == SignalHandler::Kind::ignore) {  // As under nohup.
        loop_.remove_signal_handler(signo);
      }
    }
  }

  // Returns its id in a worker; and nothing in the supervisor, once no worker is left.
  std::optional<int> run() {
    // Forks happen between runs of the loop, since a child cannot return into it.
    while (true) {
      for (Worker& worker : workers_) {
        if (std::exchange(worker.due, false) && stopping_ == 0 && became(worker)) {
          return id_of(worker);
        }
      }
      if (std::ranges::none_of(workers_, [this](const Worker& worker) {
            return worker.child || (worker.backing_off && stopping_ == 0);
          })) {
        break;
      }
      loop_.start();
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    return std::nullopt;
  }

  [[nodiscard]] int exit_code() const { return clean_ ? EXIT_SUCCESS : EXIT_FAILURE; }

 private:
  struct Worker {
    std::shared_ptr<detail::Child> child;
    std::optional<detail::Lifeline> lifeline;
    TimePoint started;
    Duration back_off{};
    bool due = true;
    bool backing_off = false;
  };

  [[nodiscard]] int id_of(const Worker& worker) const {
    return static_cast<int>(&worker - workers_.data());
  }

  // Forks, and is true in the child.
  bool became(Worker& worker) {
    const bool restart = std::exchange(worker.backing_off, false);
    worker.started = loop_.time();
    try {
      detail::Lifeline& lifeline = worker.lifeline.emplace();
      // Or each worker would write what is buffered again.
      std::cout.flush();
      std::fflush(nullptr);
      loop_.logger().flush();
      const pid_t pid = ::fork();
      if (pid == 0) {
        lifeline.tie_in_child();
        return true;
      }
      if (pid < 0) {
        throw_errno("fork");
      }
      lifeline.hold_in_parent();
      worker.child = detail::Child::adopt(loop_, pid, std::source_location::current());
    } catch (const std::system_error& error) {
      restart ? schedule_restart(worker, error.what()) : fail(std::current_exception());
      return false;
    }
    follow(worker);
    return false;
  }

  void follow(Worker& worker) {
    // A key that the loop has yet to hear of may have been pressed before this worker existed.
    for (const int signo : terminal_keys) {
      if (detail::came_from_kernel(signo)) {
        worker.child->send_signal(signo);
      }
    }
    // A turn later, since the signal that ended it may have come here too, in the same poll.
    const auto on_end = [this, &worker](std::error_code /*error*/) {
      loop_.add_callback([this, &worker] { on_exit(worker); });
    };
    detail::initiate<detail::Waiter>(&loop_, std::source_location::current(), on_end,
                                     &worker.child->ended);
  }

  void on_exit(Worker& worker) {
    loop_.stop();
    const int status = std::exchange(worker.child, nullptr)->status().value_or(0);
    if (status == 0) {
      return;
    }
    if (stopping_ == 0) {
      schedule_restart(worker, exit_category().message(status));
    } else if (status != -stopping_) {
      clean_ = false;
      loop_.logger().warn("Worker {} did not stop cleanly: {}", id_of(worker),
                          exit_category().message(status));
    }
  }

  void schedule_restart(Worker& worker, const std::string& cause) {
    if (++restarts_ > options_.max_restarts) {
      fail(std::make_exception_ptr(std::runtime_error(
          fmt::format("fork_processes: giving up after {} restarts; worker {} failed: {}",
                      options_.max_restarts, id_of(worker), cause))));
      return;
    }
    const bool was_healthy = loop_.time() - worker.started >= options_.longest_back_off;
    worker.back_off = std::min(
        std::max(was_healthy ? Duration::zero() : 2 * worker.back_off, options_.first_back_off),
        options_.longest_back_off);
    loop_.logger().warn("Worker {} failed: {}; restarting it in {} ms", id_of(worker), cause,
                        worker.back_off / std::chrono::milliseconds(1));
    worker.backing_off = true;
    loop_.call_later(worker.back_off, [this, &worker] {
      worker.due = true;
      loop_.stop();
    });
  }

  void on_signal(int signo) {
    const bool terminates = signo == SIGTERM || signo == SIGINT || signo == SIGQUIT;
    if (terminates && stopping_ != 0) {
      signal_workers(SIGKILL);
      return;
    }
    // The workers have had a key already, and a second Ctrl-C would end them.
    if (std::ranges::count(terminal_keys, signo) == 0 || !detail::came_from_kernel(signo)) {
      signal_workers(signo);
    }
    if (terminates) {
      begin_stopping(signo);
    }
  }

  void fail(std::exception_ptr error) {
    failure_ = std::move(error);
    signal_workers(SIGTERM);
    begin_stopping(SIGTERM);
  }

  void begin_stopping(int signo) {
    stopping_ = signo;
    loop_.call_later(options_.grace, [this] { signal_workers(SIGKILL); });
    loop_.stop();
    try {
      if (options_.on_stop) {
        std::exchange(options_.on_stop, nullptr)();
      }
    } catch (...) {  // The loop may not be running, and the workers must still get their grace.
      loop_.logger().error("Exception in on_stop: {}",
                           diagnostics::describe(std::current_exception()));
    }
  }

  void signal_workers(int signo) const {
    for (const Worker& worker : workers_) {
      if (worker.child) {
        worker.child->send_signal(signo);
      }
    }
  }

  SupervisorOptions options_;
  std::vector<Worker> workers_;
  IOLoop loop_{{.logger = options_.logger}};
  int restarts_ = 0;
  int stopping_ = 0;  // The signal that began it.
  bool clean_ = true;
  std::exception_ptr failure_;
};

}  // namespace

int fork_processes(int count, const SupervisorOptions& options) {
  if (IOLoop::current() != nullptr) {
    throw std::logic_error("fork_processes cannot be called from a running IOLoop");
  }
  const int cpus = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  // Were SIGCHLD ignored, the kernel would throw the workers' statuses away.
  const struct sigaction plain{};
  struct sigaction on_child{};
  ::sigaction(SIGCHLD, &plain, &on_child);
  int exit_code = 0;
  {
    const detail::OnExit restore([&on_child] { ::sigaction(SIGCHLD, &on_child, nullptr); });
    Supervisor supervisor(count > 0 ? count : cpus, options);
    if (const std::optional<int> id = supervisor.run()) {
      std::srand(std::random_device()());
      return *id;
    }
    exit_code = supervisor.exit_code();
  }
  std::exit(exit_code);
}

}  // namespace ioloop
