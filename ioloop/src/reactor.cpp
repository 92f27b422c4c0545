#include "reactor.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <spdlog/logger.h>

#include <ioloop/diagnostics/logging.hpp>

#include "on_exit.hpp"

namespace ioloop::detail {
namespace {

using namespace std::chrono_literals;

// Sleeping and waking costs microseconds of CPU, so timers that come closer together than that are
// run in batches: each timer of a turn puts the next wake off a little.
constexpr Duration rest_per_timer = 2us;
constexpr Duration longest_rest = 250us;

constinit thread_local Reactor* current_reactor = nullptr;

void leave_thread() {
  running_here = nullptr;
  current_reactor = nullptr;
}

bool is_broken_pipe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::system_error& failure) {
    return failure.code() == std::errc::broken_pipe;
  } catch (...) {
    return false;
  }
}

}  // namespace

Reactor::Reactor(IOLoop& loop, LoopOptions options)
    : owner(loop),
      logger(diagnostics::checked_logger(std::move(options.logger))),
      poll_interval_(std::clamp<Duration>(options.poll_interval, 0s, 24h)) {
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, leave_thread);
}

void Reactor::run() {
  callbacks.require_own_process();
  if (current_reactor != nullptr && current_reactor != this) {
    throw std::logic_error("another IOLoop is already running on this thread");
  }
  if (running_.exchange(true)) {
    throw std::logic_error("the IOLoop is already running");
  }
  const OnExit finish([this] {
    watchdog.detach();
    leave_thread();
    running_ = false;
  });
  if (stop_requested_.exchange(false)) {
    return;
  }
  const OnExit use_up_stop([this] { stop_requested_ = false; });
  running_here = &callbacks;
  current_reactor = this;
  watchdog.attach();
  run_turns();
}

void Reactor::run_turns() {
  now_ = Clock::now();
  next_poll_ = now_ + poll_interval_;
  callbacks.collect();
  while (true) {
    run_callbacks_and_timers();
    if (stop_requested_.load(std::memory_order_relaxed)) {
      return;
    }
    if (callbacks.queue().empty() || now_ >= next_poll_) {
      poll_and_dispatch();
    }
  }
}

// Leaves `now_` fresh if anything depends on it.
void Reactor::run_callbacks_and_timers() {
  CallbackQueue& queue = callbacks.queue();
  timers.collect_due(now_);
  const std::size_t due = timers.due_count();
  if (queue.empty() && due == 0) {
    return;
  }
  run_phase([&, end = queue.end()] { queue.run_until(end, watchdog.activity()); });
  if (due > 0) {
    run_phase([this] { timers.run_due(watchdog.activity()); });
    rest_until_ = now_ + std::min(rest_per_timer * static_cast<int>(due - 1), longest_rest);
  }
  if (!timers.empty() || (!queue.empty() && now_ < next_poll_)) {
    now_ = Clock::now();
  }
}

void Reactor::poll_and_dispatch() {
  handlers.drop_orphans();
  const bool sleep = prepare_to_sleep();
  watchdog.before_poll();
  std::span<const epoll_event> events = poller.poll(sleep);
  now_ = Clock::now();
  watchdog.after_poll(now_);
  callbacks.waker().awake();
  next_poll_ = now_ + poll_interval_;

  const std::uint64_t calls_before = watchdog.activity().count();
  run_phase([&] { handlers.dispatch(events, watchdog.activity()); });
  if (!timers.empty() && watchdog.activity().count() != calls_before) {
    now_ = Clock::now();
  }
  callbacks.collect();
}

bool Reactor::prepare_to_sleep() {
  if (!callbacks.queue().empty() || callbacks.inbox_has_news()) {
    return false;
  }
  timers.sweep();
  const TimePoint wake = std::max(timers.earliest(), rest_until_);
  if (wake <= now_) {
    return false;
  }
  poller.wake_by(wake, now_);
  callbacks.waker().will_sleep();
  return !callbacks.inbox_has_news() && !stop_requested_;
}

// Each phase keeps its place, so after an exception it is simply called again.
template <class Phase>
void Reactor::run_phase(const Phase& phase) {
  for (bool done = false; !done;) {
    try {
      phase();
      done = true;
    } catch (const abi::__forced_unwind&) {
      throw;  // pthread_exit or pthread_cancel
    } catch (...) {
      on_exception();
    }
  }
  callbacks.require_own_process();
}

void Reactor::on_exception() {
  if (callbacks.inherited()) {
    throw;
  }
  const std::exception_ptr error = std::current_exception();
  const Origin origin = watchdog.activity().origin();
  if (exception_handler) {
    const ExceptionHandler kept_if_replaced = exception_handler;
    kept_if_replaced(error, origin);
  } else if (origin.kind != diagnostics::Work::handler || !error || !is_broken_pipe(error)) {
    logger->error("Exception in {}: {}", to_string(origin), diagnostics::describe(error));
  }
}

void Reactor::stop() {
  callbacks.require_own_process();
  const Waker::Visit visit(callbacks.waker());
  stop_requested_ = true;
  visit.wake();
}

Reactor* Reactor::current() noexcept { return current_reactor; }

void Reactor::discard_work() {
  while (callbacks.discard() || timers.discard() || handlers.discard()) {
  }
}

void Reactor::close_inherited() noexcept {
  poller.close_inherited();
  callbacks.waker().close_inherited();
}

}  // namespace ioloop::detail
