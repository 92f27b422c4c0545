#include "support/watched.hpp"

#include "support/loop_test.hpp"

namespace test {

Watched::Watched(ioloop::Trigger trigger) : trigger_(trigger) { watch(threshold); }

void Watched::watch(ioloop::Duration limit) {
  loop.set_blocking_signal_threshold(
      limit,
      [this](const ioloop::StallReport& report) {
        ioloop::log_stack(report);
        stalls.add(report);
        reported = true;
      },
      {.trigger = trigger_,
       .on_resume = [this](const ioloop::Recovery& recovery) { recoveries.add(recovery); },
       .delivery_timeout = patience});
}

ioloop::StallReport Watched::stall(const std::function<void()>& body, std::source_location where) {
  for (int attempt = 1;; ++attempt) {
    const std::size_t index = stalls.size();
    reported = false;
    run_callback(loop, body, where);
    ioloop::StallReport report = stalls.wait_for(index);
    recoveries.wait_for(index);
    const bool upset = report.state == ioloop::diagnostics::ThreadState::not_running ||
                       report.origin.kind == ioloop::diagnostics::Work::none;
    if (!upset || attempt == 5) {
      return report;
    }
  }
}

void Watched::compute() const {
  while (!reported) {
  }
}

void Watched::sleep() const {
  // One wait, so that the signal cannot land between two.
  static_cast<void>(stalls.wait_for(recoveries.size()));
}

std::string trigger_name(const testing::TestParamInfo<ioloop::Trigger>& info) {
  return info.param == ioloop::Trigger::itimer ? "itimer" : "thread_timer";
}

}  // namespace test
