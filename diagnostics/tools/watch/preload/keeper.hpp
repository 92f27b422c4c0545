#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <optional>

#include "doorbell.hpp"
#include "preload/folded_file.hpp"
#include "preload/output.hpp"
#include "preload/thread_reports.hpp"
#include "service_thread.hpp"

namespace ioloop::watch {

/// The thread that makes and destroys a process's watchdogs, and writes its folded stacks.
///
/// It has a table of descriptors of its own, which the reporter threads inherit. So the program may
/// close or replace any descriptor, and never meets one of ours. It runs only while a thread is
/// watched, or it would keep alive a process whose threads have all ended.
class Keeper {
 public:
  /// A forked child gets a new one. None is ever destroyed.
  static Keeper& of_this_process();

  /// For the calling thread, whose first poll has returned. Throws if it cannot be watched.
  [[nodiscard]] ThreadReports& admit();

  /// Delivers the reports in flight, and destroys them. Their watchdog must be detached.
  void dismiss(ThreadReports& reports);

  /// Waits, for two seconds at most, until the stalls that have ended are written out.
  /// Async-signal-safe.
  static void before_exit() noexcept;

 private:
  void run(const std::function<void()>& job);
  void serve();
  void settle();
  void stop_if_idle();

  const pid_t process_ = ::getpid();
  /// Held by the thread that the keeper is working for.
  std::mutex client_;
  std::optional<diagnostics::ServiceThread> thread_;
  diagnostics::Doorbell doorbell_;
  std::atomic<std::packaged_task<void()>*> job_{nullptr};
  std::atomic<bool> running_{false};
  std::atomic<bool> exiting_{false};

  // Changed only on the keeper's thread.
  Output output_;
  FoldedFile folded_;
  FirstStalls first_stalls_;
  std::shared_ptr<diagnostics::StallLog::Limits> limits_ = diagnostics::StallLog::make_limits();
  std::list<ThreadReports> threads_;
};

}  // namespace ioloop::watch
