#include "core/timer_wheel.hpp"

#include <random>
#include <set>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

namespace {

using ioloop::Duration;
using ioloop::TimePoint;
using ioloop::detail::TimerWheel;

// Deadlines by slot, and in order.
class Model {
 public:
  using Timer = std::pair<TimePoint, TimerWheel::Slot>;

  explicit Model(std::size_t slots) : places_(slots, timers_.end()) {}

  [[nodiscard]] bool empty() const { return timers_.empty(); }
  [[nodiscard]] bool holds(TimerWheel::Slot slot) const { return places_[slot] != timers_.end(); }
  [[nodiscard]] TimePoint earliest() const {
    return empty() ? TimePoint::max() : timers_.begin()->first;
  }

  void move(TimerWheel::Slot slot, TimePoint deadline) {
    remove(slot);
    places_[slot] = timers_.emplace(deadline, slot).first;
  }

  void remove(TimerWheel::Slot slot) {
    if (holds(slot)) {
      timers_.erase(std::exchange(places_[slot], timers_.end()));
    }
  }

  std::vector<Timer> collect(TimePoint now) {
    std::vector<Timer> due;
    while (earliest() <= now) {
      remove(due.emplace_back(*timers_.begin()).second);
    }
    return due;
  }

 private:
  std::set<Timer> timers_;
  std::vector<std::set<Timer>::iterator> places_;
};

// Collects from both, and expects the same.
void collect_and_compare(TimerWheel& wheel, Model& model, TimePoint now) {
  ASSERT_LE(wheel.earliest(), model.earliest());
  std::vector<Model::Timer> collected(wheel.collect(now));
  for (std::size_t i = 0; i < collected.size(); ++i) {
    collected[i] = {wheel.due(i).deadline, wheel.due(i).slot};
  }
  ASSERT_EQ(collected, model.collect(now));
  ASSERT_GT(wheel.earliest(), now);  // Or the loop would spin.
}

TEST(TimerWheel, AgreesWithASetAtEveryScale) {
  constexpr TimerWheel::Slot slots = 1000;
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto span = [&](unsigned most_bits) {
      return Duration(random() % (std::uint64_t{2} << random() % most_bits));
    };
    TimerWheel wheel;
    wheel.grow(slots);
    Model model(slots);
    TimePoint now(span(60));
    for (int step = 0; step < 3000; ++step) {
      const auto slot = static_cast<TimerWheel::Slot>(random() % slots);
      const auto choice = random() % 100;
      if (choice < 70) {
        const TimePoint deadline = now + span(seed + 2) - span(10);
        model.move(slot, deadline);
        wheel.id(slot) = slot + 1;
        wheel.move(slot, deadline);
      } else if (choice < 98) {
        model.remove(slot);
        wheel.remove(slot);
      } else {
        wheel.release_common();
        now += span(seed * 3 / 4 + 1);
        ASSERT_NO_FATAL_FAILURE(collect_and_compare(wheel, model, now));
      }
      ASSERT_EQ(wheel.holds(slot), model.holds(slot));
      ASSERT_EQ(wheel.empty(), model.empty());
    }
  }
}

}  // namespace
