#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <source_location>

#include <ioloop/executor.hpp>

namespace ioloop::detail {

/// A loop's `TaskSite` for each place in the program. Any thread may look one up, with no lock.
class TaskSites {
 public:
  TaskSites(Callbacks& callbacks, diagnostics::Activity& activity, asio::execution_context& loop)
      : callbacks_(callbacks), activity_(activity), loop_(loop) {}
  TaskSites(const TaskSites&) = delete;
  TaskSites& operator=(const TaskSites&) = delete;

  ~TaskSites() {
    for (const auto& bucket : buckets_) {
      for (const TaskSite* site = bucket; site != nullptr;) {
        delete std::exchange(site, site->next);
      }
    }
  }

  const TaskSite& at(std::source_location where) {
    auto& bucket = buckets_[where.line() % buckets_.size()];
    for (const TaskSite* site = bucket; site != nullptr; site = site->next) {
      if (same_line(site->where, where)) {
        return *site;
      }
    }
    // Two threads may add the same place at once, which does no harm.
    auto* site = new TaskSite{callbacks_, activity_, loop_, where, bucket};
    while (!bucket.compare_exchange_weak(site->next, site)) {
    }
    return *site;
  }

 private:
  Callbacks& callbacks_;
  diagnostics::Activity& activity_;
  asio::execution_context& loop_;
  std::array<std::atomic<const TaskSite*>, 128> buckets_{};
};

}  // namespace ioloop::detail
