#pragma once

#include <functional>
#include <source_location>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <ioloop/io_loop.hpp>

#include "support/captured_log.hpp"

namespace test {

/// Runs `body` as a callback, and stops the loop at the end of that turn.
template <class F>
void run_callback(ioloop::IOLoop& loop, F body,
                  std::source_location where = std::source_location::current()) {
  loop.add_callback(
      [&] {
        loop.stop();
        body();
      },
      where);
  loop.start();
}

/// Asks `done` once in each turn. Unlike `run_callback` in a loop, it lets the loop poll.
inline void run_turns_until(ioloop::IOLoop& loop, const std::function<bool()>& done) {
  const std::function<void()> ask = [&] { done() ? loop.stop() : loop.add_callback(ask); };
  loop.add_callback(ask);
  loop.start();
}

/// "name.cpp:LINE", as a report gives it.
inline std::string place(int line, std::source_location file = std::source_location::current()) {
  const std::string path = file.file_name();
  return path.substr(path.rfind('/') + 1) + ":" + std::to_string(line);
}

class LoopTest : public testing::Test {
 protected:
  /// A callback that adds `name` to `trace`.
  auto note(const char* name) {
    return [this, name] { trace.emplace_back(name); };
  }
  auto stop() {
    return [this] { loop.stop(); };
  }

  CapturedLog log;
  std::vector<std::string> trace;
  ioloop::IOLoop loop{{.logger = log.logger}};
};

}  // namespace test
