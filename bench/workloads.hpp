// The workloads, written once over a small interface that each loop implements in its own best way:
//
//   post(f), post_from_afar(f)   queue a callback, from the loop's thread or another
//   run(), stop()
//   make_timers(n)               set aside n timers
//   set_timer(i, delay, f)       start timer i, counted from the loop's cached time
//   replace_timer(i, delay, f)   cancel it, and start it again

#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <stdexcept>
#include <string>
#include <thread>

#include "contest.hpp"
#include "measure.hpp"

namespace bench {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Delay = std::chrono::microseconds;

enum class Threads : std::uint8_t { one, several };

template <class Loop>
double chains(int count, long callbacks) {
  struct Shared {
    Loop loop{Threads::one};
    long to_add = 0;
    int live = 0;
  } shared;
  struct Link {
    Shared* shared;
    void operator()() const {
      if (--shared->to_add >= 0) {
        shared->loop.post(*this);
      } else if (--shared->live == 0) {
        shared->loop.stop();
      }
    }
  };
  return time_each(callbacks, [&] {
    shared.to_add = callbacks - count;
    for (shared.live = 0; shared.live < count; ++shared.live) {
      shared.loop.post(Link{&shared});
    }
    shared.loop.run();
  });
}

template <class Loop>
double from_another_thread(long callbacks) {
  struct Shared {
    alignas(64) long left = 0;
    alignas(64) Loop loop{Threads::several};
  } shared;
  return time_each(callbacks, [&] {
    shared.left = callbacks;
    const std::jthread producer([&shared, callbacks] {
      for (long i = 0; i < callbacks; ++i) {
        shared.loop.post_from_afar([&shared] {
          if (--shared.left == 0) {
            shared.loop.stop();
          }
        });
      }
    });
    shared.loop.run();
  });
}

/// Replaces timers at random, a thousand in each turn, with deadlines from 10 to 70 seconds away.
template <class Loop>
double cancel_and_set(std::uint32_t live, long operations) {
  struct Shared {
    Loop loop{Threads::one};
    Random random;
    std::uint32_t live = 0;
    long left = 0;
    Delay any_delay() { return 10s + Delay(random.below(60'000'000)); }
  } shared;
  static constexpr auto too_soon = [] { throw std::logic_error("a timer fired early"); };
  struct Turn {
    Shared* shared;
    void operator()() const {
      constexpr int batch = 1000;
      for (int i = 0; i < batch; ++i) {
        const std::uint32_t timer = shared->random.below(shared->live);
        shared->loop.replace_timer(timer, shared->any_delay(), too_soon);
      }
      shared->left -= batch;
      if (shared->left > 0) {
        shared->loop.post(*this);
      } else {
        shared->loop.stop();
      }
    }
  };
  shared.live = live;
  shared.loop.make_timers(live);
  for (std::uint32_t i = 0; i < live; ++i) {
    shared.loop.set_timer(i, shared.any_delay(), too_soon);
  }
  return time_each(operations, [&] {
    shared.left = operations;
    shared.loop.post(Turn{&shared});
    shared.loop.run();
  });
}

/// In CPU time, since the loop may sleep between timers.
template <class Loop>
double set_and_fire(std::uint32_t timers) {
  Loop loop(Threads::one);
  Random random;
  std::uint32_t left = 0;
  loop.make_timers(timers);
  const auto fire = [&] {
    if (--left == 0) {
      loop.stop();
    }
  };
  const auto set_all = [&] {
    for (left = 0; left < timers; ++left) {
      loop.set_timer(left, Delay(random.below(100'000)), fire);
    }
  };
  return time_each(
      timers,
      [&] {
        loop.post([&set_all] { set_all(); });
        loop.run();
      },
      CLOCK_PROCESS_CPUTIME_ID);
}

/// `Loop` does the six workloads. Two more rows show ioloop without an advantage, or with a cost,
/// that its peers do not share; a peer just does the same again there.
template <class Loop, class AlwaysPolling = Loop, class ReadingTheClock = Loop>
void enter(Entries& entries, const std::string& loop) {
  const Entries own{
      {"a callback that adds the next", loop, [] { return chains<Loop>(1, 300'000); }},
      {"- with a poll on every turn", loop, [] { return chains<AlwaysPolling>(1, 100'000); }},
      {"1,000 such chains at once", loop, [] { return chains<Loop>(1000, 5'000'000); }},
      {"a callback from another thread", loop, [] { return from_another_thread<Loop>(1'000'000); }},
      {"cancel and set a timer, 1,000 live", loop,
       [] { return cancel_and_set<Loop>(1000, 500'000); }},
      {"- with call_later, which reads the clock", loop,
       [] { return cancel_and_set<ReadingTheClock>(1000, 500'000); }},
      {"cancel and set a timer, 300,000 live", loop,
       [] { return cancel_and_set<Loop>(300'000, 500'000); }},
      {"set and fire 300,000 in 100 ms (CPU)", loop, [] { return set_and_fire<Loop>(300'000); }},
  };
  entries.insert(entries.end(), own.begin(), own.end());
}

}  // namespace bench
