#include <ioloop/signal_set.hpp>

#include "reactor.hpp"
#include "signals/caught_signals.hpp"

namespace ioloop {

SignalSet::SignalSet(IOLoop& loop, std::initializer_list<int> signals, std::source_location where)
    : loop_(&loop), caught_(std::make_unique<detail::CaughtSignals>()) {
  detail::Signals& source = detail::reactor_of(loop).owned().signals;
  try {
    for (const int signo : signals) {
      source.subscribe(signo, *caught_, where);
    }
  } catch (...) {
    source.unsubscribe(*caught_);
    throw;
  }
}

SignalSet::~SignalSet() {
  if (caught_->source != nullptr) {
    caught_->source->unsubscribe(*caught_);
  }
}

void detail::SignalWaiter::start(CaughtSignals* caught) {
  caught_ = caught;
  Waiter::start(&caught->waiters);
}

std::tuple<std::error_code, int> detail::SignalWaiter::results() {
  return {error(), error() ? 0 : caught_->take()};
}

}  // namespace ioloop
