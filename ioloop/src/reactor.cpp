#include "reactor.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

#include <ioloop/detail/on_exit.hpp>
#include <ioloop/diagnostics/logging.hpp>

#include "signals/claims.hpp"

namespace ioloop::detail {
namespace {

using namespace std::chrono_literals;

// Sleeping and waking costs microseconds of CPU, so timers that come closer together than that are
// run in batches: each timer of a turn puts the next wake off a little.
constexpr Duration rest_per_timer = 2us;
constexpr Duration longest_rest = 250us;

constexpr const char* already_running = "the IOLoop is already running";

constinit thread_local Reactor* current_reactor = nullptr;

void leave_thread() {
  running_here = nullptr;
  current_reactor = nullptr;
}

void after_fork_in_child() {
  leave_thread();
  drop_claims();
  drop_defaults();
}

bool on_main_thread() { return ::gettid() == ::getpid(); }

}  // namespace

Reactor::Reactor(IOLoop& loop, LoopOptions options)
    : owner(loop),
      logger(diagnostics::checked_logger(std::move(options.logger))),
      jobs(loop, options.executor_threads, options.max_executor_jobs),
      poll_interval_(std::clamp<Duration>(options.poll_interval, 0s, 24h)),
      busy_poll_(std::clamp<Duration>(options.busy_poll, 0s, std::chrono::years(100))),
      default_signals_(options.default_signals) {
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, after_fork_in_child);
  if (default_signals_ && on_main_thread()) {
    quiet_write_errors_.emplace();
  }
}

void Reactor::require_startable() const {
  callbacks.require_own_process();
  if (running_) {
    throw std::logic_error(already_running);
  }
  if (current_reactor != nullptr) {
    throw std::logic_error("another IOLoop is already running on this thread");
  }
}

void Reactor::throw_not_ours() const {
  callbacks.require_own_process();
  throw std::logic_error(
      "this IOLoop is running on another thread: pass the work to it with add_callback");
}

StopReason Reactor::run(OnInterrupt interrupt) {
  require_startable();
  if (running_.exchange(true)) {
    throw std::logic_error(already_running);
  }
  bool interrupted = false;
  {
    const OnExit finish([this] {
      if (meter_) {
        meter_->end_stretch(Clock::now());
      }
      watchdog.detach();
      leave_thread();
      stop_requested_ = false;
      running_ = false;
    });
    if (stop_requested_) {
      return StopReason::stopped;
    }
    std::optional<StopOnInterrupt> on_interrupt;
    if (interrupt == OnInterrupt::stop && default_signals_ && on_main_thread()) {
      on_interrupt.emplace(*this, interrupted);
    }
    const AsioRecycling recycling;
    running_here = &callbacks;
    current_reactor = this;
    watchdog.attach();
    run_turns();
  }
  return interrupted ? StopReason::interrupted : StopReason::stopped;
}

void Reactor::run_turns() {
  next_poll_ = clock_.read() + poll_interval_;
  if (meter_) {
    meter_->begin_stretch(clock_.now());
  }
  collect_news();
  while (true) {
    run_callbacks_and_timers();
    if (stop_requested_.load(std::memory_order_relaxed)) {
      return;
    }
    if (callbacks.queue().empty() || clock_.now() >= next_poll_) {
      poll_and_dispatch();
    }
  }
}

void Reactor::run_callbacks_and_timers() {
  CallbackQueue& queue = callbacks.queue();
  timers.collect_due(manual.in_use() ? owner.time() : clock_.now());
  const std::size_t due = timers.due_count();
  const std::uint64_t calls_before = watchdog.activity().count();
  const bool idle = queue.empty() && due == 0;
  if (!idle) {
    run_phase([&, end = queue.end()] { queue.run_until(end, watchdog.activity()); });
  }
  if (meter_) {
    meter_->on_turn(watchdog.activity().count() - calls_before);
  }
  if (idle) {
    return;
  }
  if (due > 0) {
    run_phase([this] { timers.run_due(watchdog.activity(), meter_.get(), owner); });
    rest_until_ = clock_.now() + std::min(rest_per_timer * static_cast<int>(due - 1), longest_rest);
  }
  catch_up_with_time();
}

// After user code has run, reads the clock if the next step may depend on it.
void Reactor::catch_up_with_time() noexcept {
  const bool may_skip_poll = !callbacks.queue().empty() && clock_.now() < next_poll_;
  const TimePoint next = std::min(timers.earliest(), may_skip_poll ? next_poll_ : TimePoint::max());
  if (next != TimePoint::max()) {
    clock_.read_if_near(next);
  }
}

void Reactor::poll_and_dispatch() {
  handlers.drop_orphans();
  timers.sweep();
  trimmer_.step(clock_);
  const TimePoint wake = std::min(idle_until(), trimmer_.due_at());
  if (meter_) {
    meter_->count_timers(timers.size());
    meter_->end_stretch(Clock::now());
  }
  watchdog.before_poll();
  std::span<const epoll_event> events = poll_until(wake);
  watchdog.after_poll(clock_.read());
  if (meter_) {
    meter_->begin_stretch(clock_.now());
    meter_->count_events(events.size());
  }
  callbacks.waker().awake();
  next_poll_ = clock_.now() + poll_interval_;

  const std::uint64_t calls_before = watchdog.activity().count();
  run_phase([&] { handlers.dispatch(events, watchdog.activity()); });
  collect_news();
  if (watchdog.activity().count() != calls_before) {
    catch_up_with_time();
  } else if (manual.in_use() && !has_work() && manual.pass(timers.earliest())) {
    request_stop();
  }
}

void Reactor::collect_news() {
  callbacks.collect();
  signals.collect();
}

bool Reactor::has_work() const noexcept {
  return callbacks.has_work() || signals.has_news() || stop_requested_;
}

// When the loop next has something to do, unless news comes first.
TimePoint Reactor::idle_until() const {
  if (has_work()) {
    return clock_.now();
  }
  if (manual.in_use()) {
    return manual.stands_still(timers.earliest()) ? TimePoint::max() : clock_.now();
  }
  return busy_poll_ > 0s ? timers.earliest() : std::max(timers.earliest(), rest_until_);
}

std::span<const epoll_event> Reactor::poll_until(TimePoint wake) {
  if (wake <= clock_.now()) {
    return poller.poll(false);
  }
  if (busy_poll_ > 0s) {
    // Other threads see a loop that is awake, so they make no system call, and `has_work` tells.
    const TimePoint end = clock_.read() + busy_poll_;
    while (clock_.now() < end || wake - clock_.now() <= busy_poll_) {
      const std::span<const epoll_event> events = poller.poll(false);
      if (!events.empty() || has_work() || clock_.read() >= wake) {
        return events;
      }
    }
    wake -= wake == TimePoint::max() ? 0s : busy_poll_;
  }
  poller.wake_by(wake, clock_.now());
  callbacks.waker().will_sleep();
  return poller.poll(!has_work());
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
      if (callbacks.inherited()) {
        throw;
      }
      exception_hook.report(std::current_exception(), watchdog.activity().origin());
    }
  }
  callbacks.require_own_process();
  exception_hook.rethrow_kept();
}

void Reactor::request_stop() noexcept {
  const Waker::Visit visit(callbacks.waker());
  stop_requested_ = true;
  visit.wake();
}

std::shared_ptr<const diagnostics::LoopMeter> Reactor::meter() {
  if (!meter_) {
    meter_ = std::make_shared<diagnostics::LoopMeter>(watchdog);
    timers.sweep();
    meter_->count_timers(timers.size());
    if (running_) {
      meter_->begin_stretch(Clock::now());
    }
  }
  return meter_;
}

Reactor* Reactor::current() noexcept { return current_reactor; }

void Reactor::discard_work() {
  descriptor_waits.clear();
  const auto discard_all_but_waits = [this] {
    while (callbacks.discard() || timers.discard() || handlers.discard() || signals.discard()) {
    }
  };
  // Newest first, so that a task goes before the one that started it and whose frame it may use.
  for (discard_all_but_waits(); !waits.empty(); discard_all_but_waits()) {
    while (!waits.empty()) {
      // Destroying a task's handler only queues the destruction of its frames.
      waits.back().destroy();
      callbacks.discard();
    }
  }
}

void Reactor::close_inherited() noexcept {
  poller.close_inherited();
  callbacks.waker().close_inherited();
}

}  // namespace ioloop::detail
