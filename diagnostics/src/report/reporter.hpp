#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include <ioloop/diagnostics/watchdog.hpp>

#include "channel.hpp"
#include "json_lines.hpp"
#include "service_thread.hpp"

namespace ioloop::diagnostics {

class Courier;
class Recorder;

/// The two threads that do all that a signal handler must not. They are two so that a stall is
/// still sampled and recorded while the logger or the user's action is stuck.
class Reporter {
 public:
  Reporter(std::shared_ptr<Channel> channel, const std::shared_ptr<spdlog::logger>& logger,
           StallAction action, WatchdogOptions options,
           const std::shared_ptr<StallHistory>& history);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  /// Delivers what is in the channel. If that outlasts the delivery timeout, the threads are left
  /// to end by themselves, and deliver nothing more.
  ~Reporter();

  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }

 private:
  std::shared_ptr<Channel> channel_;
  std::chrono::milliseconds delivery_timeout_;
  std::optional<JsonLines> json_lines_;
  std::shared_ptr<Courier> courier_;
  std::shared_ptr<Recorder> recorder_;
  std::unique_ptr<ServiceThread> courier_thread_;
  std::unique_ptr<ServiceThread> recorder_thread_;
};

}  // namespace ioloop::diagnostics
