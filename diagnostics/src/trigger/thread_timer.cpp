#include "trigger/thread_timer.hpp"

#include <unistd.h>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop::diagnostics {

ThreadTimer::ThreadTimer(SignalHandler handler) : signal_(handler) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = TimerSignal::number();
  event._sigev_un._tid = ::gettid();  // glibc gives the field no other name.
  if (::timer_create(CLOCK_MONOTONIC, &event, &id_) != 0) {
    throw_errno("the stall detector's timer_create");
  }
}

ThreadTimer::~ThreadTimer() { ::timer_delete(id_); }

void ThreadTimer::set(timer_t timer, TimePoint when) noexcept {
  const itimerspec setting{.it_interval = {}, .it_value = to_timespec(when.time_since_epoch())};
  ::timer_settime(timer, TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace ioloop::diagnostics
