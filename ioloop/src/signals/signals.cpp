#include "signals/signals.hpp"

#include <bit>
#include <utility>

#include "signals/caught_signals.hpp"
#include "signals/claims.hpp"

namespace ioloop {

SignalHandler::Kind SignalHandler::kind() const noexcept {
  if (callback_) {
    return Kind::callback;
  }
  if (action_.sa_handler == SIG_DFL) {
    return Kind::default_action;
  }
  return action_.sa_handler == SIG_IGN ? Kind::ignore : Kind::other;
}

namespace detail {

SignalHandler Signals::add(int signo, SignalHandler handler, std::source_location where) {
  const auto known = entries_.find(signo);
  const bool forward =
      handler.callback_ || (known != entries_.end() && !known->second.sets.empty());
  Entry& entry = claim_entry(signo, forward ? forwarding_action() : handler.action_, where);
  entry.where = where;
  return std::exchange(entry.handler, std::move(handler)).value_or(entry.original);
}

bool Signals::remove(int signo) {
  const auto entry = entries_.find(signo);
  if (entry == entries_.end() || !entry->second.handler) {
    return false;
  }
  // It is destroyed last, since its destructor may use the loop.
  const auto removed = std::exchange(entry->second.handler, std::nullopt);
  settle(signo);
  return true;
}

void Signals::subscribe(int signo, CaughtSignals& set, std::source_location where) {
  Entry& entry = claim_entry(signo, forwarding_action(), where);
  try {
    entry.sets.push_back(&set);
  } catch (...) {
    settle(signo);
    throw;
  }
  set.source = this;
}

void Signals::unsubscribe(CaughtSignals& set) {
  for (int signo = 1; signo < NSIG && !callbacks_.inherited(); ++signo) {
    const auto entry = entries_.find(signo);
    if (entry != entries_.end() && std::erase(entry->second.sets, &set) > 0) {
      settle(signo);
    }
  }
  set.source = nullptr;
}

Signals::Entry& Signals::claim_entry(int signo, const struct sigaction& action,
                                     std::source_location where) {
  const SignalHandler previous(claim(signo, *this, action));
  try {
    return entries_.try_emplace(signo, Entry{std::nullopt, {}, previous, where}).first->second;
  } catch (...) {
    give_up(signo);  // Only a first claim needs memory.
    throw;
  }
}

// Sets the disposition that is called for now that a handler or set has gone.
void Signals::settle(int signo) {
  const Entry& entry = entries_.at(signo);
  if (!entry.sets.empty()) {
    return;
  }
  if (!entry.handler) {
    give_up(signo);
    entries_.erase(signo);
  } else if (!entry.handler->callback_) {
    claim(signo, *this, entry.handler->action_);
  }
}

void Signals::trip(int signo) noexcept {
  const Waker::Visit visit(callbacks_.waker());
  tripped_ |= std::uint64_t{1} << (signo - 1);
  has_news_ = true;
  visit.wake();
}

bool Signals::push(Function<void()>& callback, std::source_location where) noexcept {
  const Waker::Visit visit(callbacks_.waker());
  if (callbacks_.inherited() || !queue_.push(callback, where)) {
    return false;
  }
  has_news_ = true;
  visit.wake();
  return true;
}

void Signals::take_news() {
  has_news_ = false;  // First, so that whatever comes from here on is seen again.
  for (std::uint64_t tripped = tripped_.exchange(0); tripped != 0; tripped &= tripped - 1) {
    const int signo = std::countr_zero(tripped) + 1;
    if (const auto entry = entries_.find(signo); entry != entries_.end()) {
      callbacks_.add<diagnostics::Work::signal>([this, signo] { deliver(signo); },
                                                entry->second.where);
    }
  }
  queue_.drain([this](Function<void()> callback, std::source_location where) {
    callbacks_.add(std::move(callback), where);
  });
}

void Signals::deliver(int signo) {
  const auto entry = entries_.find(signo);
  if (entry == entries_.end()) {
    return;  // An earlier callback of this turn has removed it.
  }
  for (CaughtSignals* set : entry->second.sets) {
    set->add(signo);
  }
  if (const auto& handler = entry->second.handler) {
    (*handler)(signo);
  }
}

bool Signals::discard() {
  bool any = !entries_.empty();
  while (!entries_.empty()) {
    const auto& [signo, entry] = *entries_.begin();
    if (entry.sets.empty()) {
      remove(signo);
    } else {
      unsubscribe(*entry.sets.front());
    }
  }
  queue_.drain([&any](Function<void()> /*callback*/, std::source_location) { any = true; });
  return any;
}

}  // namespace detail
}  // namespace ioloop
