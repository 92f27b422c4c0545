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
  Ticker(IOLoop& loop, Function<void()> callback, TickSchedule schedule, std::source_location where)
      : loop_(loop), callback_(std::move(callback)), schedule_(schedule), where_(where) {
    require_target(callback_);
  }

  void start() {
    if (is_running()) {
      return;
    }
    auto run = std::make_shared<Run>(Run{shared_from_this(), {}});
    schedule_.start(loop_.time());
    run->timeout = loop_.call_at(next_tick(), [run] { run->ticker->tick(*run); }, where_);
    run_ = run;
  }

  void stop() {
    if (const auto run = run_.lock()) {
      loop_.remove_timeout(run->timeout);
      run_.reset();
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

  void tick(const Run& run) {
    try {
      callback_();
    } catch (...) {
      carry_on(run);
      throw;
    }
    carry_on(run);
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
  TickSchedule schedule_;
  std::source_location where_;
  std::weak_ptr<Run> run_;
  std::minstd_rand random_{static_cast<std::uint32_t>(Clock::now().time_since_epoch().count())};
  diagnostics::ProcessMark process_;
};

}  // namespace detail

PeriodicCallback::PeriodicCallback(IOLoop& loop, Function<void()> callback, Delay period,
                                   PeriodicOptions options, std::source_location where)
    : ticker_(std::make_shared<detail::Ticker>(
          loop, std::move(callback), detail::TickSchedule(period.value(), options.jitter), where)) {
}

PeriodicCallback::~PeriodicCallback() {
  if (!ticker_->inherited()) {
    ticker_->stop();
  }
}

void PeriodicCallback::start() { ticker_->start(); }

void PeriodicCallback::stop() { ticker_->stop(); }

bool PeriodicCallback::is_running() const noexcept { return ticker_->is_running(); }

}  // namespace ioloop
