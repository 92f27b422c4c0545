#include "core/timer_wheel.hpp"

namespace ioloop::detail {

void TimerWheel::grow(std::size_t count) {
  lists_.reserve(count, buckets_.size() + 1);  // `collect` holds one more stack while it works.
  nodes_.resize(count);
}

}  // namespace ioloop::detail
