#include "preload/thread_reports.hpp"

#include <utility>

#include <spdlog/logger.h>

#include "preload/inherited_settings.hpp"
#include "report/site.hpp"
#include "report/stall_log.hpp"

namespace ioloop::watch {

using namespace std::chrono_literals;

bool FirstStalls::is_new(const diagnostics::StallReport& report) {
  constexpr std::size_t max_sites = 32;
  const std::scoped_lock lock(mutex_);
  return sites_.size() < max_sites && sites_.insert(diagnostics::site_key(report)).second;
}

ThreadReports::ThreadReports(pid_t thread, const std::shared_ptr<spdlog::logger>& logger,
                             FirstStalls& first_stalls,
                             std::shared_ptr<diagnostics::StallLog::Limits> limits,
                             std::shared_ptr<diagnostics::StallHistory> history,
                             const std::function<void()>& on_news)
    : thread_(thread), watchdog_(logger) {
  const Settings& settings = *inherited_settings();
  diagnostics::WatchdogOptions options;
  options.trigger = diagnostics::Trigger::thread_timer;
  options.format = settings.json ? diagnostics::LogFormat::json : diagnostics::LogFormat::text;
  options.shared_history = std::move(history);
  options.on_resume = [progress = progress_, on_news, logger](const diagnostics::Recovery& end) {
    if (std::exchange(progress->owes_first_end, false)) {
      logger->warn("{}", inherited_settings()->json ? to_json(end) : to_string(end));
    }
    progress->delivered_until = end.began + end.duration;
    on_news();
  };
  auto on_stall = [progress = progress_, on_news, limits = std::move(limits),
                   &first_stalls](const diagnostics::StallReport& report) {
    // First, while no other thread knows of this log.
    report.log->share(limits);
    progress->log = report.log;
    on_news();
    // A thread that has polled only once may be no loop at all, and would be "still blocked" for
    // the rest of its life. So its report goes round the part of the log that follows a stall up.
    if (report.began != progress->first_stretch.load()) {
      diagnostics::log_stack(report);
    } else if (first_stalls.is_new(report)) {
      report.log->print(report);
      progress->owes_first_end = true;
    }
  };
  watchdog_.enable(Duration(settings.threshold_ns), std::move(on_stall), std::move(options));
}

bool ThreadReports::in_flight() const noexcept {
  // A stretch that nothing caught is never reported, and must not hold up an exit long after it.
  const TimePoint expected = expected_;
  return progress_->delivered_until.load() < expected && Clock::now() - expected < 2s;
}

}  // namespace ioloop::watch
