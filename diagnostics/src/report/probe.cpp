#include "report/probe.hpp"

#include <charconv>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <ioloop/diagnostics/signal_status.hpp>

#include "proc_file.hpp"
#include "trigger/timer_signal.hpp"

namespace ioloop::diagnostics {
namespace {

// Empty if there is no such heading.
std::string_view after(std::string_view text, std::string_view heading) {
  const std::size_t start = text.find(heading);
  return start == std::string_view::npos ? std::string_view() : text.substr(start + heading.size());
}

std::optional<ThreadState> sleeping_state(std::string_view state) {
  switch (state.empty() ? 'R' : state.front()) {
    case 'R':
      return std::nullopt;
    case 'S':
      return ThreadState::waiting;
    case 'T':
    case 't':
      return ThreadState::not_running;
    default:
      return ThreadState::uninterruptible;
  }
}

// `line` is "NUMBER ARGUMENTS... SP PC", or "-1 SP PC" in a page fault, or "running".
void walk_from_kernel(const std::string& line, Unwinder& unwinder, Observation& stall) {
  std::istringstream fields(line);
  long number = 0;
  if (!(fields >> number)) {
    return;
  }
  std::uintptr_t sp = 0;
  std::uintptr_t pc = 0;
  for (std::uintptr_t next = 0; fields >> std::hex >> next;) {
    sp = std::exchange(pc, next);
  }
  if (number >= 0) {
    stall.system_call = number;
  }
  unwinder.walk(pc, sp, stall.stack);
}

}  // namespace

Probe::Status Probe::status() const {
  const std::string text = read_proc_file(channel_.thread.load().open("status"));
  const std::string_view mask = after(text, "\nSigBlk:\t");
  SignalMask blocked;
  const bool known =
      std::from_chars(mask.data(), mask.data() + mask.size(), blocked.bits, 16).ec == std::errc{};
  const int signo = TimerSignal::number();
  return {.asleep = sleeping_state(after(text, "\nState:\t")),
          .takes_signal = known && signo != 0 && !blocked.contains(signo)};
}

Observation Probe::outline(Stretch::Snapshot stretch, TimePoint now) const {
  const ThreadId thread = channel_.thread;
  Observation observation;
  observation.began = stretch.began();
  observation.seen = now;
  observation.times = ThreadClock(thread).read();
  observation.thread = thread.tid;
  observation.origin = channel_.activity->origin();
  observation.peer = channel_.activity->peer();
  return observation;
}

bool Probe::walk(Observation& observation) {
  const ThreadId thread = channel_.thread;
  const std::string call = read_proc_file(thread.open("syscall"));
  observation.stack.gap = call.empty() ? StackGap::process_hidden : StackGap::cannot_unwind;
  walk_from_kernel(call, unwinder_, observation);
  return !call.starts_with("running") && read_proc_file(thread.open("syscall")) == call;
}

}  // namespace ioloop::diagnostics
