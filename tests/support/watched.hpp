#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <source_location>
#include <string>

#include <gmock/gmock.h>

#include <ioloop/io_loop.hpp>

#include "support/captured_log.hpp"
#include "support/shared_list.hpp"

namespace test {

/// A loop whose watchdog logs its stalls and also keeps them.
class Watched {
 public:
  static constexpr std::chrono::milliseconds threshold{30};

  explicit Watched(ioloop::Trigger trigger = ioloop::Trigger::itimer);

  void watch(ioloop::Duration limit);

  /// Runs `body` as a callback, and returns the report of the stall that it makes. `body` is to go
  /// on until `reported`. It is run again if a loaded machine kept the thread from the signal.
  ioloop::StallReport stall(const std::function<void()>& body,
                            std::source_location where = std::source_location::current());

  /// Ways for that body to go on.
  void compute() const;
  void sleep() const;

  std::atomic<bool> reported{false};
  SharedList<ioloop::StallReport> stalls;
  SharedList<ioloop::Recovery> recoveries;
  CapturedLog log;
  ioloop::IOLoop loop{{.logger = log.logger}};

 private:
  ioloop::Trigger trigger_;
};

/// For tests that hold with either trigger.
class TriggerTest : public testing::TestWithParam<ioloop::Trigger>, public Watched {
 protected:
  TriggerTest() : Watched(GetParam()) {}
};

std::string trigger_name(const testing::TestParamInfo<ioloop::Trigger>& info);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a type.
#define WITH_BOTH_TRIGGERS(Suite)                                                       \
  using Suite = test::TriggerTest;                                                      \
  INSTANTIATE_TEST_SUITE_P(                                                             \
      , Suite, testing::Values(ioloop::Trigger::itimer, ioloop::Trigger::thread_timer), \
      test::trigger_name)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace test
