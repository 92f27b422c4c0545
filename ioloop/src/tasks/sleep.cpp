#include <ioloop/io_loop.hpp>
#include <ioloop/sleep.hpp>

namespace ioloop::detail {

void SleepWait::start(Delay delay) {
  if (delay.value() <= Duration::zero()) {
    finish_soon();
  } else {
    timer_ = loop().call_later(delay, [this] { finish_now(); }, where());
  }
}

void SleepWait::withdraw() { loop().remove_timeout(timer_); }

}  // namespace ioloop::detail
