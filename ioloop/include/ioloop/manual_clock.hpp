#pragma once

#include <ioloop/time.hpp>

namespace ioloop {

class IOLoop;

/// Lets a test run timer code without sleeping. From its construction on, the loop's time stands
/// still until it is moved, for the rest of the loop's life. The watchdog keeps to real time.
/// It belongs to the loop's thread.
class ManualClock {
 public:
  explicit ManualClock(IOLoop& loop);

  /// Runs the loop through `time`, with each timer at exactly its deadline, and returns once there
  /// is nothing more to do by then, or at `stop()`. It does not wait for other threads or for
  /// descriptors that are not ready. Throws as `start()` does.
  void run_for(Delay time);

  /// Moves the time on and runs nothing. In a callback, that stands for slow work.
  void advance(Delay time);

  /// From now on, whenever `start()` or `run_sync` would sleep until a timer, the time jumps to it.
  /// A timeout then wins against any wait for the world outside.
  void skip_sleeps();

 private:
  IOLoop& loop_;
};

}  // namespace ioloop
