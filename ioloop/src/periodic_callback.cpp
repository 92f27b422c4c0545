#include <cstdint>
#include <random>
#include <utility>

#include <ioloop/diagnostics/process_mark.hpp>
#include <ioloop/periodic_callback.hpp>

#include "tick_schedule.hpp"

namespace ioloop {
namespace detail {

// Shared with the timer, so that the callback may destroy its PeriodicCallback.
class Ticker : public std::enable_shared_from_this<Ticker> {
 public:
  Ticker(IOLoop& loop, Function<void()> callback, TaskSource tasks, TickSchedule schedule,
         std::source_location where)
      : loop_(loop),
        callback_(std::move(callback)),
        tasks_(std::move(tasks)),
        schedule_(schedule),
        where_(where) {
    if (!tasks_) {
      require_target(callback_);
    }
  }

  void start() {
    if (is_running()) {
      return;
    }
    auto run = std::make_shared<Run>(Run{shared_from_this(), {}});
    schedule_.start(loop_.time());
    run->timeout = loop_.call_at(next_tick(), [run] { run->ticker->tick(run); }, where_);
    run_ = run;
  }

  void stop() {
    if (const auto run = run_.lock()) {
      loop_.remove_timeout(run->timeout);
      run_.reset();
    }
  }

  void cancel_call() {
    if (const auto call = call_.lock()) {
      cancelled_ = true;
      call->emit(asio::cancellation_type::terminal);
    }
  }

  [[nodiscard]] bool is_running() const noexcept { return !run_.expired(); }
  [[nodiscard]] bool inherited() const noexcept { return process_.inherited(); }

 private:
  // From one start to its stop. Only the timer owns it, so it also ends with the loop.
  struct Run {
    std::shared_ptr<Ticker> ticker;
    Timeout timeout;
  };

  void tick(const std::shared_ptr<Run>& run) {
    try {
      if (!tasks_) {
        callback_();
      } else if (call_.expired()) {  // One from before a stop and a start may still be going on.
        begin_call(run);
        return;
      }
    } catch (...) {
      carry_on(*run);
      throw;
    }
    carry_on(*run);
  }

  void begin_call(const std::shared_ptr<Run>& run) {
    asio::awaitable<void> task;
    tasks_(task);
    loop_.reset_timeout(run->timeout, TimePoint::max());
    const auto call = std::make_shared<asio::cancellation_signal>();
    call_ = call;
    spawn_cancellable(loop_.get_executor(where_), std::move(task), *call,
                      [self = shared_from_this(), from = std::weak_ptr(run),
                       call](const std::exception_ptr& error) {
                        report_failure(self->loop_, error, {diagnostics::Work::task, self->where_},
                                       self->cancelled_);
                        if (const auto same_run = from.lock()) {
                          self->carry_on(*same_run);
                        }
                      });
  }

  void carry_on(const Run& run) {
    if (run_.lock().get() == &run && !inherited()) {
      loop_.reset_timeout(run.timeout, next_tick());
    }
  }

  TimePoint next_tick() {
    return schedule_.next(loop_.time(), std::uniform_real_distribution<>()(random_));
  }

  IOLoop& loop_;
  Function<void()> callback_;
  TaskSource tasks_;
  TickSchedule schedule_;
  std::source_location where_;
  std::weak_ptr<Run> run_;
  std::weak_ptr<asio::cancellation_signal> call_;  // Of the coroutine that is going on.
  bool cancelled_ = false;
  std::minstd_rand random_{static_cast<std::uint32_t>(Clock::now().time_since_epoch().count())};
  diagnostics::ProcessMark process_;
};

}  // namespace detail

PeriodicCallback::PeriodicCallback(IOLoop& loop, Function<void()> callback, Delay period,
                                   PeriodicOptions options, std::source_location where)
    : PeriodicCallback(loop, std::move(callback), {}, period, options, where) {}

PeriodicCallback::PeriodicCallback(IOLoop& loop, Function<void()> callback,
                                   detail::TaskSource tasks, Delay period, PeriodicOptions options,
                                   std::source_location where)
    : ticker_(std::make_shared<detail::Ticker>(loop, std::move(callback), std::move(tasks),
                                               detail::TickSchedule(period.value(), options.jitter),
                                               where)) {}

PeriodicCallback::~PeriodicCallback() {
  if (!ticker_->inherited()) {
    ticker_->stop();
    ticker_->cancel_call();
  }
}

void PeriodicCallback::start() { ticker_->start(); }

void PeriodicCallback::stop() { ticker_->stop(); }

bool PeriodicCallback::is_running() const noexcept { return ticker_->is_running(); }

}  // namespace ioloop
