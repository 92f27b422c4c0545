#include "round.hpp"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <exception>
#include <optional>
#include <thread>

#include <ioloop/diagnostics/signal_block.hpp>

#include "chore_timer.hpp"
#include "cpus.hpp"
#include "generator.hpp"
#include "interrupt.hpp"
#include "probe.hpp"

namespace bench::latency {
namespace {

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::unique_ptr<Probe> make_probe(const Stage& stage) {
  constexpr std::array by_path{make_timer_probe, make_wakeup_probe, make_descriptor_probe,
                               make_signal_probe, make_tcp_probe};
  return by_path[static_cast<std::size_t>(stage.result.measurement.path)](stage);
}

class Round {
 public:
  Round(const Settings& settings, Loop& loop, Schedule schedule, Result& result)
      : arrivals_(schedule_, result.measurement.has_connections() ? settings.connections : 1,
                  result.latency),
        schedule_(schedule),
        stage_{settings, loop, schedule_, arrivals_, result},
        probe_(make_probe(stage_)) {}

  void run() {
    {
      const std::jthread generator = start_generator();
      stage_.loop.run();
      stage_.result.cpu += thread_cpu_time() - cpu_at_first_;
      stage_.result.ran += Clock::now() - (schedule_.start() - Schedule::warm_up);
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    settle();
  }

 private:
  std::jthread start_generator() {
    const ioloop::diagnostics::SignalBlock inherited;
    return std::jthread([this](const std::stop_token& abandoned) {
      try {
        confine_to(stage_.settings.placement.generator);
        // The schedule begins when both threads are in place, and the loop has polled.
        stage_.loop.post(begin_);
        while (!begun_ && !abandoned.stop_requested()) {
          std::this_thread::sleep_for(100us);
        }
        generate(stage_, *probe_);
      } catch (...) {
        failure_ = std::current_exception();
      }
      stage_.loop.post(stop_);
    });
  }

  void begin() {
    cpu_at_first_ = thread_cpu_time();
    schedule_.begin(Clock::now());
    probe_->begin();
    if (const std::optional<Chore>& work = stage_.settings.work) {
      work_.emplace(stage_, Timer::work, *work);
    }
    if (const std::optional<Chore>& stall = stage_.settings.stall) {
      stall_.emplace(stage_, Timer::stall, *stall);
    }
    begun_ = true;
  }

  void settle() {
    Result& result = stage_.result;
    TimePoint finish = arrivals_.last();
    if (interruption() == 0) {
      result.unserved += arrivals_.give_up();
      finish = std::max(arrivals_.last(), schedule_.end());
    }
    result.elapsed += std::max(finish, schedule_.start()) - schedule_.start();
    result.overrun += std::max(finish, schedule_.end()) - schedule_.end();
    result.stall_reports += stage_.loop.finish_watching();
  }

  Arrivals arrivals_;
  Schedule schedule_;
  Stage stage_;
  std::unique_ptr<Probe> probe_;
  std::optional<ChoreTimer> work_;
  std::optional<ChoreTimer> stall_;
  const Callback begin_ = [this] { begin(); };
  const Callback stop_ = [this] { stage_.loop.stop(); };
  std::atomic<bool> begun_ = false;
  Duration cpu_at_first_{};
  std::exception_ptr failure_;
};

}  // namespace

void run_round(const Settings& settings, const Contestant& contestant, Schedule schedule,
               Result& result) {
  const std::unique_ptr<Loop> loop = contestant.make();
  Round(settings, *loop, schedule, result).run();
}

}  // namespace bench::latency
