#include <vector>

#include <ev.h>

#include "swapped_queue.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

class EvLoop {
 public:
  explicit EvLoop(Threads /*threads*/) {
    ev_set_userdata(loop_, this);
    ev_idle_init(&turn_, run_local);
    ev_async_init(&wake_, run_remote);
    ev_async_start(loop_, &wake_);
    ev_io_init(&poll_, ignore, idle_.get(), EV_READ);
    ev_io_start(loop_, &poll_);
  }
  EvLoop(const EvLoop&) = delete;
  EvLoop& operator=(const EvLoop&) = delete;
  ~EvLoop() { ev_loop_destroy(loop_); }

  void post(auto callback) {
    if (local_.push(callback)) {
      ev_idle_start(loop_, &turn_);
    }
  }
  void post_from_afar(auto callback) {
    if (remote_.push_locked(callback)) {
      ev_async_send(loop_, &wake_);
    }
  }
  void stop() { ev_break(loop_, EVBREAK_ONE); }
  void run() { ev_run(loop_, 0); }

  void make_timers(std::uint32_t count) { timers_.resize(count); }
  template <class F>
  void set_timer(std::uint32_t index, Delay delay, F callback) {
    ev_timer* timer = &timers_[index];
    ev_timer_init(timer, fire<F>, std::chrono::duration<double>(delay).count(), 0);
    timer->data = shared_copy(callback);
    ev_timer_start(loop_, timer);
  }
  void replace_timer(std::uint32_t index, Delay delay, auto callback) {
    ev_timer_stop(loop_, &timers_[index]);
    set_timer(index, delay, callback);
  }

 private:
  static EvLoop& self(struct ev_loop* loop) { return *static_cast<EvLoop*>(ev_userdata(loop)); }

  static void run_local(struct ev_loop* loop, ev_idle* turn, int /*events*/) {
    self(loop).local_.run();
    if (self(loop).local_.empty()) {
      ev_idle_stop(loop, turn);
    }
  }
  static void run_remote(struct ev_loop* loop, ev_async* /*wake*/, int /*events*/) {
    self(loop).remote_.run_locked();
  }
  static void ignore(struct ev_loop* /*loop*/, ev_io* /*poll*/, int /*events*/) {}
  template <class F>
  static void fire(struct ev_loop* /*loop*/, ev_timer* timer, int /*events*/) {
    (*static_cast<F*>(timer->data))();
  }

  SwappedQueue local_;
  SwappedQueue remote_;
  ioloop::FileDescriptor idle_ = idle_descriptor();
  struct ev_loop* loop_ = ev_loop_new(EVBACKEND_EPOLL);
  ev_idle turn_{};
  ev_async wake_{};
  ev_io poll_{};
  std::vector<ev_timer> timers_;
};

}  // namespace

void enter_libev(Entries& entries) { enter<EvLoop>(entries, "libev"); }

}  // namespace bench
