#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <source_location>
#include <vector>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/diagnostics/activity.hpp>
#include <ioloop/signal_handler.hpp>

#include "signals/signal_queue.hpp"

namespace ioloop::detail {

class CaughtSignals;

/// A loop's signal handlers, and the two ways in which a real handler reaches the loop.
class Signals {
 public:
  explicit Signals(Callbacks& callbacks) : callbacks_(callbacks) {}

  SignalHandler add(int signo, SignalHandler handler, std::source_location where);
  bool remove(int signo);

  /// Any number of sets may have a signal, beside its handler.
  void subscribe(int signo, CaughtSignals& set, std::source_location where);
  void unsubscribe(CaughtSignals& set);

  /// Async-signal-safe.
  void trip(int signo) noexcept;
  bool push(Function<void()>& callback, std::source_location where) noexcept;

  [[nodiscard]] bool has_news() const noexcept { return has_news_; }

  /// Turns what has arrived into callbacks.
  void collect() {
    if (has_news_.load(std::memory_order_relaxed)) [[unlikely]] {
      take_news();
    }
  }

  /// Removes every handler and queued callback. False if there was none.
  bool discard();

 private:
  struct Entry {
    std::optional<SignalHandler> handler;
    std::vector<CaughtSignals*> sets;
    SignalHandler original;
    std::source_location where;
  };

  Entry& claim_entry(int signo, const struct sigaction& action, std::source_location where);
  void settle(int signo);
  void take_news();
  void deliver(int signo);

  Callbacks& callbacks_;
  std::map<int, Entry> entries_;
  std::atomic<bool> has_news_{false};
  std::atomic<std::uint64_t> tripped_{0};
  SignalQueue queue_;
};

}  // namespace ioloop::detail
