#pragma once

#include <pthread.h>

#include <csignal>
#include <future>
#include <memory>
#include <system_error>
#include <tuple>
#include <utility>

#include <ioloop/diagnostics/clock.hpp>
#include <ioloop/diagnostics/signal_block.hpp>

namespace ioloop::diagnostics {

/// A named thread that takes no signal but for its own faults. Unless it has been joined, it is
/// left to end by itself.
class ServiceThread {
 public:
  // The caller's own signals stay open. A garbage collector may be waiting for it to answer one,
  // having stopped a thread that holds a lock which starting this one needs.
  ServiceThread(const char* name, std::packaged_task<void()> task) : finished_(task.get_future()) {
    auto own = std::make_unique<std::packaged_task<void()>>(std::move(task));
    sigset_t all;
    ::sigfillset(&all);
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    int error = ::pthread_attr_setsigmask_np(&attributes, &all);
    error = error != 0 ? error : ::pthread_create(&thread_, &attributes, run, own.get());
    ::pthread_attr_destroy(&attributes);
    if (error != 0) {
      throw std::system_error(error, std::generic_category());
    }
    std::ignore = own.release();
    ::pthread_setname_np(thread_, name);
  }
  ServiceThread(const ServiceThread&) = delete;
  ServiceThread& operator=(const ServiceThread&) = delete;
  ~ServiceThread() {
    if (!joined_) {
      ::pthread_detach(thread_);
    }
  }

  /// False if it has not ended by then, or is the calling thread.
  bool join_by(TimePoint deadline) {
    if (::pthread_equal(thread_, ::pthread_self()) != 0 ||
        finished_.wait_until(deadline) != std::future_status::ready) {
      return false;
    }
    ::pthread_join(thread_, nullptr);
    joined_ = true;
    return true;
  }

 private:
  static void* run(void* task) {
    const SignalBlock even_under_a_sanitizer;  // Which gives a thread its creator's mask.
    unblock_faults();
    const std::unique_ptr<std::packaged_task<void()>> own(
        static_cast<std::packaged_task<void()>*>(task));
    (*own)();
    return nullptr;
  }

  std::future<void> finished_;
  pthread_t thread_{};
  bool joined_ = false;
};

}  // namespace ioloop::diagnostics
