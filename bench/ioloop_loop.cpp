#include <vector>

#include <ioloop/io_loop.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

enum class Watchdog : std::uint8_t { off, itimer, thread_timer };
enum class Style : std::uint8_t { usual, always_polling, reading_the_clock };

template <Watchdog Watch, Style How>
class OurLoop {
 public:
  explicit OurLoop(Threads /*threads*/) {
    loop_.add_handler(idle_.get(), [](int, ioloop::Events) {}, ioloop::Events::read);
    if (Watch != Watchdog::off) {
      loop_.set_blocking_log_threshold(
          100ms, {.trigger = Watch == Watchdog::itimer ? ioloop::Trigger::itimer
                                                       : ioloop::Trigger::thread_timer});
    }
  }

  void post(auto callback) { loop_.add_callback(callback); }
  void post_from_afar(auto callback) { loop_.add_callback(callback); }
  void stop() { loop_.stop(); }
  void run() {
    now_ = loop_.time();
    loop_.start();
  }

  void make_timers(std::uint32_t count) { timers_.resize(count); }
  void set_timer(std::uint32_t index, Delay delay, auto callback) {
    timers_[index] = How == Style::reading_the_clock ? loop_.call_later(delay, callback)
                                                     : loop_.call_at(now_ + delay, callback);
  }
  void replace_timer(std::uint32_t index, Delay delay, auto callback) {
    loop_.remove_timeout(timers_[index]);
    set_timer(index, delay, callback);
  }

 private:
  ioloop::FileDescriptor idle_ = idle_descriptor();
  ioloop::IOLoop loop_{How == Style::always_polling ? ioloop::LoopOptions{.poll_interval = 0s}
                                                    : ioloop::LoopOptions{}};
  Clock::time_point now_ = loop_.time();
  std::vector<ioloop::Timeout> timers_;
};

template <Watchdog Watch>
void enter_with(Entries& entries, const std::string& name) {
  enter<OurLoop<Watch, Style::usual>, OurLoop<Watch, Style::always_polling>,
        OurLoop<Watch, Style::reading_the_clock>>(entries, name);
}

}  // namespace

void enter_ioloop(Entries& entries) {
  enter_with<Watchdog::off>(entries, "ioloop");
  enter_with<Watchdog::itimer>(entries, "ioloop+itimer");
  enter_with<Watchdog::thread_timer>(entries, "ioloop+thread_timer");
}

}  // namespace bench
