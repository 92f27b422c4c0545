#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <thread>

#include <ioloop/diagnostics/watchdog.hpp>

#include "channel.hpp"

namespace ioloop::diagnostics {

/// The thread that does all that a signal handler must not: symbols, the user's action and logging.
class Reporter {
 public:
  Reporter(std::shared_ptr<Channel> channel, std::shared_ptr<spdlog::logger> logger,
           StallAction action, WatchdogOptions options);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  /// Delivers what is in the channel. If that outlasts the delivery timeout, the thread is left to
  /// end by itself, and delivers nothing more.
  ~Reporter();

  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }

 private:
  class Worker;

  std::shared_ptr<Channel> channel_;
  std::chrono::milliseconds delivery_timeout_;
  std::shared_ptr<Worker> worker_;
  std::future<void> finished_;
  std::thread thread_;
};

}  // namespace ioloop::diagnostics
