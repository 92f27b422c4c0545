#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ioloop/diagnostics/clock.hpp>
#include <ioloop/diagnostics/stall_history.hpp>

#include "history/flame.hpp"
#include "patient_write.hpp"

namespace ioloop::watch {

/// Appends a process's stalls to the folded stacks as they happen. Readers add up equal stacks, so
/// any number of processes can share the file, and one that is killed leaves it whole.
class FoldedFile {
 public:
  [[nodiscard]] const auto& history() const noexcept { return history_; }

  /// Besides this, `catch_up` is due whenever a stall begins or ends.
  [[nodiscard]] TimePoint next_due() const noexcept { return next_due_; }

  /// Writes the time that each stack has gained since the last call.
  void catch_up(int fd) {
    if (fd < 0) {
      next_due_ = TimePoint::max();
      return;
    }
    diagnostics::StallSummary summary = history_->summary();
    Times written;
    std::vector<diagnostics::StackTime> gains;
    for (auto& [frames, time] : summary.stacks) {
      // What has left the history's table was written while it was there.
      if (frames.size() == 1 && frames.front() == diagnostics::other_stacks) {
        continue;
      }
      const Duration before = written_[frames];
      if (time > before) {
        gains.push_back({frames, time - before});
      }
      written.emplace(std::move(frames), std::max(time, before));
    }
    diagnostics::write_whole(fd, to_folded(gains));
    written_ = std::move(written);
    // Ever less often, so that a stall with no end cannot fill the disk.
    next_due_ = summary.current ? Clock::now() + summary.current->blocked_for / 4 + shortest_wait
                                : TimePoint::max();
  }

 private:
  using Times = std::map<std::vector<std::string>, Duration>;
  static constexpr Duration shortest_wait = std::chrono::milliseconds(50);

  std::shared_ptr<diagnostics::StallHistory> history_ =
      std::make_shared<diagnostics::StallHistory>();
  Times written_;
  TimePoint next_due_ = TimePoint::max();
};

}  // namespace ioloop::watch
