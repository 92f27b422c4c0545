#include "report/stall_log.hpp"

#include <algorithm>
#include <vector>

#include <spdlog/logger.h>

#include "report/site.hpp"
#include "report/wording.hpp"

namespace ioloop::diagnostics {

void StallLog::blocked(const StallReport& report) {
  const std::scoped_lock lock(mutex_);
  const TimePoint now = report.began + report.blocked_for;
  Site& site = find_site(report, now);
  ongoing_ = Ongoing{.report = report, .site = &site, .print_at = std::nullopt};
  ongoing_->report.log.reset();  // Or this object would own itself.

  // A program has only so many callbacks, so each one's first stall needs no budget.
  const bool new_callback =
      callbacks_seen_.emplace(report.origin.where.file_name(), report.origin.where.line()).second;
  const bool repeat = site.last_printed && now - *site.last_printed < reprint_after;
  if (!repeat && (new_callback || take_from_budget(now))) {
    site.last_printed = now;
    print(to_string(report));
    return;
  }
  ++site.unprinted;
  site.longest_unprinted = std::max(site.longest_unprinted, report.blocked_for);
  summary_at_ = std::min(summary_at_, now + summary_interval);
  ongoing_->print_at = report.began + std::max<Duration>(2 * site.longest, std::chrono::seconds(1));
}

void StallLog::resumed(const Recovery& recovery) {
  const std::scoped_lock lock(mutex_);
  if (!ongoing_ || ongoing_->report.began != recovery.began) {
    return;
  }
  Site& site = *ongoing_->site;
  site.longest = std::max(site.longest, recovery.duration);
  if (!ongoing_->print_at) {
    print(to_string(recovery));
  } else if (site.unprinted > 0) {
    site.longest_unprinted = std::max(site.longest_unprinted, recovery.duration);
  }
  ongoing_.reset();
}

void StallLog::count_dropped(std::uint64_t count) {
  if (count > 0) {
    const std::scoped_lock lock(mutex_);
    dropped_ += count;
    summary_at_ = std::min(summary_at_, Clock::now() + summary_interval);
  }
}

TimePoint StallLog::next_due() const {
  const std::scoped_lock lock(mutex_);
  return ongoing_ && ongoing_->print_at ? std::min(summary_at_, *ongoing_->print_at) : summary_at_;
}

void StallLog::catch_up(TimePoint now) {
  const std::scoped_lock lock(mutex_);
  if (ongoing_ && ongoing_->print_at && now >= *ongoing_->print_at) {
    ongoing_->print_at.reset();
    Site& site = *ongoing_->site;
    site.last_printed = now;
    site.unprinted -= std::min<std::uint64_t>(site.unprinted, 1);
    print(to_string(ongoing_->report) + "\n  and is still blocked after " +
          in_milliseconds(now - ongoing_->report.began));
  }
  if (now >= summary_at_) {
    print_summary();
  }
}

void StallLog::summarize() {
  const std::scoped_lock lock(mutex_);
  print_summary();
}

void StallLog::print(const std::string& text) const {
  logger_->warn("{}", text);
  logger_->flush();
}

StallLog::Site& StallLog::find_site(const StallReport& report, TimePoint now) {
  const auto [entry, is_new] = sites_.try_emplace(site_key(report));
  Site& site = entry->second;
  site.last_seen = now;
  if (is_new) {
    site.label = site_label(report);
  }
  if (sites_.size() > max_sites) {
    const auto oldest = std::ranges::min_element(sites_, {}, [&site](const auto& other) {
      return &other.second == &site ? TimePoint::max() : other.second.last_seen;
    });
    evicted_ += oldest->second.unprinted;
    ongoing_.reset();
    sites_.erase(oldest);
  }
  return site;
}

bool StallLog::take_from_budget(TimePoint now) {
  const TimePoint full_at = std::max(budget_full_at_, now) + refill;
  if (full_at - now > burst * refill) {
    return false;
  }
  budget_full_at_ = full_at;
  return true;
}

void StallLog::print_summary() {
  summary_at_ = TimePoint::max();
  std::vector<Site*> counted;
  for (auto& [key, site] : sites_) {
    if (site.unprinted > 0) {
      counted.push_back(&site);
    }
  }
  // Sites that have never been printed come first, then the most frequent.
  std::ranges::sort(counted, std::greater{}, [](const Site* site) {
    return std::pair(!site->last_printed, site->unprinted);
  });

  std::string lines;
  std::uint64_t listed = 0;
  std::uint64_t others = std::exchange(evicted_, 0);
  for (std::size_t i = 0; i < counted.size(); ++i) {
    Site& site = *counted[i];
    if (i < summary_lines) {
      lines += fmt::format("\n  {}, up to {}, in {}", count_of(site.unprinted, "time"),
                           in_milliseconds(site.longest_unprinted), site.label);
    }
    (i < summary_lines ? listed : others) += std::exchange(site.unprinted, 0);
    site.longest_unprinted = {};
  }
  if (others > 0) {
    lines += fmt::format("\n  {} at other sites", count_of(others, "time"));
  }
  if (dropped_ > 0) {
    lines += fmt::format("\n  {} with no capture, because the reporter was behind",
                         count_of(dropped_, "time"));
  }
  if (const std::uint64_t total = listed + others + std::exchange(dropped_, 0); total > 0) {
    print(fmt::format("IOLoop stalled {}:{}", count_of(total, "more time"), lines));
  }
}

}  // namespace ioloop::diagnostics
