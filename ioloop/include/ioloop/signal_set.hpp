#pragma once

#include <initializer_list>
#include <memory>
#include <source_location>
#include <tuple>
#include <utility>

#include <ioloop/detail/wait_list.hpp>

namespace ioloop {
namespace detail {

class CaughtSignals;

class SignalWaiter : public Waiter {
 public:
  using Signature = void(std::error_code, int);

 protected:
  void start(CaughtSignals* caught);
  std::tuple<std::error_code, int> results();

 private:
  CaughtSignals* caught_ = nullptr;
};

}  // namespace detail

/// Catches some signals for as long as it exists, for a task to wait for. One that comes while
/// nobody waits is kept for the next wait. Every set that has a signal gets it, and so does its
/// handler, if any. It belongs to the loop's thread, and may outlive the loop.
class SignalSet {
 public:
  /// Fails as `add_signal_handler` does, and then has changed nothing.
  SignalSet(IOLoop& loop, std::initializer_list<int> signals,
            std::source_location where = std::source_location::current());
  SignalSet(const SignalSet&) = delete;
  SignalSet& operator=(const SignalSet&) = delete;
  /// Cancels its waiters. A signal that nothing else on the loop wants is put back as it was.
  ~SignalSet();

  /// Signature: `void(std::error_code, int signo)`.
  template <class Token = UseAwaitable>
  auto wait(Token&& token = {}, std::source_location where = std::source_location::current()) {
    return detail::initiate<detail::SignalWaiter>(loop_, where, std::forward<Token>(token),
                                                  caught_.get());
  }

 private:
  IOLoop* loop_;
  std::unique_ptr<detail::CaughtSignals> caught_;
};

}  // namespace ioloop
