#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <spdlog/fwd.h>

#include <ioloop/time.hpp>

namespace ioloop {

struct SupervisorOptions {
  /// Over the supervisor's whole life.
  int max_restarts = 100;
  /// The wait before a failed worker is restarted. It doubles with each failure up to
  /// `longest_back_off`, and starts over once the worker has lived that long.
  Duration first_back_off = std::chrono::milliseconds(100);
  Duration longest_back_off = std::chrono::seconds(10);
  /// How long workers have to exit once they are told to, before SIGKILL.
  Duration grace = std::chrono::seconds(30);
  /// Null means standard error.
  std::shared_ptr<spdlog::logger> logger{};
  /// Called in the supervisor, once, as it begins to stop: the time to close its own listeners.
  /// What it throws is logged.
  std::function<void()> on_stop{};
};

/// Forks `count` workers, or for zero or less one for each CPU, and in each returns its id, from 0.
/// Call it before making a loop or starting a thread, since a worker inherits neither.
///
/// The calling process becomes the supervisor, and does not return. It restarts, under the same id,
/// a worker that exits with another code than 0 or is killed. It passes on SIGHUP, SIGUSR1 and
/// SIGUSR2; and SIGTERM, SIGINT and SIGQUIT, after which it restarts nothing, and a second of which
/// kills the workers. When none is left it calls `exit`: with 0, or with 1 if one failed while
/// stopping or had to be killed. Workers are killed if it dies in any way.
///
/// In the supervisor it throws std::runtime_error when the restarts are used up, and
/// std::system_error if a first fork fails; the workers have been stopped by then.
[[nodiscard]] int fork_processes(int count, const SupervisorOptions& options = {});

}  // namespace ioloop
