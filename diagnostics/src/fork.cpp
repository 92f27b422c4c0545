#include "fork.hpp"

#include <pthread.h>
#include <sched.h>

#include <new>
#include <system_error>
#include <thread>

#include <ioloop/diagnostics/process_mark.hpp>

#include "no_cancellation.hpp"

namespace ioloop::diagnostics {

constinit ForkGate capture_gate;
constinit ForkGate report_gate;

namespace {

using namespace std::chrono_literals;

constinit std::mutex shared_state;

// The gate that this thread has closed. Its own signal handler may still pass: that runs wholly
// before or after the fork, and so a slow fork is reported like any other stall.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<const ForkGate*> closed_here{
    nullptr};

void before_fork() {
  report_gate.close(250ms);
  capture_gate.close(Duration::max());
  shared_state.lock();
}

void after_fork_in_parent() {
  shared_state.unlock();
  capture_gate.open();
  report_gate.open();
}

void after_fork_in_child() {
  shared_state.unlock();
  capture_gate.reset();
  report_gate.reset();
}

}  // namespace

ForkGate::Pass::Pass(ForkGate& gate, Duration patience) noexcept {
  const int own_forks = closed_here == &gate ? 1 : 0;
  const TimePoint start = Clock::now();
  do {
    if (gate.forks_ <= own_forks) {
      ++gate.inside_;
      if (gate.forks_ <= own_forks) {
        gate_ = &gate;
        return;
      }
      --gate.inside_;
    }
    // A sleep would overwrite the kernel's record of the call that the signal interrupted.
    ::sched_yield();
  } while (Clock::now() - start < patience);
}

ForkGate::Pass::~Pass() {
  if (gate_ != nullptr) {
    --gate_->inside_;
  }
}

void ForkGate::close(Duration patience) noexcept {
  closed_here = this;
  ++forks_;
  const NoCancellation no_cancellation;
  for (const TimePoint start = Clock::now(); inside_ > 0 && Clock::now() - start < patience;) {
    std::this_thread::sleep_for(20us);
  }
}

void ForkGate::open() noexcept {
  --forks_;
  closed_here = nullptr;
}

void ForkGate::reset() noexcept {
  inside_ = 0;
  forks_ = 0;
  closed_here = nullptr;
}

std::unique_lock<std::mutex> lock_shared_state() { return std::unique_lock(shared_state); }

void abandon(const void* object) noexcept {
  struct Entry {
    const void* object;
    const Entry* next;
  };
  static constinit std::atomic<const Entry*> entries{nullptr};
  if (auto* entry = object != nullptr ? new (std::nothrow) Entry{object, nullptr} : nullptr) {
    entry->next = entries.exchange(entry);
  }
}

constinit std::atomic<std::uint32_t> ProcessMark::forks_above_{0};

ProcessMark::ProcessMark() : generation_(forks_above_) {
  static const int error = ::pthread_atfork(before_fork, after_fork_in_parent, [] {
    ++forks_above_;
    after_fork_in_child();
  });
  if (error != 0) {
    throw std::system_error(error, std::system_category(), "pthread_atfork");
  }
}

}  // namespace ioloop::diagnostics
