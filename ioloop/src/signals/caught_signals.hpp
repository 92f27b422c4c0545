#pragma once

#include <algorithm>
#include <vector>

#include <ioloop/detail/wait_list.hpp>

namespace ioloop::detail {

class Signals;

/// The signals that have come for a `SignalSet`, and the tasks that wait for them.
class CaughtSignals {
 public:
  /// A repeat merges with one that no wait has taken yet.
  void add(int signo) {
    if (std::ranges::find(kept_, signo) == kept_.end()) {
      kept_.push_back(signo);
      waiters.release();
    }
  }

  int take() {
    const int oldest = kept_.front();
    kept_.erase(kept_.begin());
    return oldest;
  }

  WaitList waiters{WaitList::Spare::kept};
  /// Null once the loop has gone.
  Signals* source = nullptr;

 private:
  std::vector<int> kept_;
};

}  // namespace ioloop::detail
