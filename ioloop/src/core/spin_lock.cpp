#include <ioloop/detail/spin_lock.hpp>

#include "core/back_off.hpp"

namespace ioloop::detail {

void SpinLock::wait() noexcept {
  back_off_until([this] {
    return !locked_.load(std::memory_order_relaxed) &&
           !locked_.exchange(true, std::memory_order_acquire);
  });
}

}  // namespace ioloop::detail
