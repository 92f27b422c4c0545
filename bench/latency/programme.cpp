#include "programme.hpp"

#include <algorithm>
#include <cmath>

#include "cpus.hpp"
#include "interrupt.hpp"
#include "round.hpp"

namespace bench::latency {
namespace {

void enter_contestants(const Settings& settings, Outcome& outcome) {
  if (settings.peers || settings.busy_poll == 0s) {
    outcome.contestants.push_back(ioloop_contestant(settings, 0s));
  }
  if (settings.busy_poll > 0s) {
    outcome.contestants.push_back(ioloop_contestant(settings, settings.busy_poll));
  }
  if (!settings.peers) {
    return;
  }
  outcome.contestants.push_back(asio_contestant());
#ifdef IOLOOP_HAS_LIBUV
  outcome.contestants.push_back(libuv_contestant());
#else
  outcome.missing_peers.emplace_back("libuv");
#endif
#ifdef IOLOOP_HAS_LIBEV
  outcome.contestants.push_back(libev_contestant());
#else
  outcome.missing_peers.emplace_back("libev");
#endif
}

// Short, but with room for ten events, and a whole number of the slower chore's periods.
Duration round_length(const Settings& settings) {
  const auto ten_events = Duration(std::llround(1e10 / settings.rate));
  const Duration least = std::max<Duration>(200ms, ten_events);
  const Duration period = std::max(
      {1ns, settings.work.value_or(Chore()).period, settings.stall.value_or(Chore()).period});
  return (least + period - 1ns) / period * period;
}

// Both ends count from zero, so that rounding does not add up.
std::uint64_t events_between(const Settings& settings, Duration from, Duration to) {
  return static_cast<std::uint64_t>(std::llround(settings.rate * seconds(to)) -
                                    std::llround(settings.rate * seconds(from)));
}

}  // namespace

Outcome run_programme(const Settings& settings, const ProgressHook& on_progress) {
  confine_to(settings.placement.loop);
  Outcome outcome;
  enter_contestants(settings, outcome);
  for (const Measurement& measurement : settings.measurements) {
    for (const Contestant& contestant : outcome.contestants) {
      Result& result = outcome.results.emplace_back();
      result.measurement = measurement;
      result.loop = contestant.name;
    }
  }

  const std::size_t loops = outcome.contestants.size();
  const Duration step = round_length(settings);
  const Duration planned = settings.duration * std::ssize(outcome.results);
  Duration done{};
  std::size_t round = 0;
  for (Duration from{}; from < settings.duration && interruption() == 0; from += step, ++round) {
    const Duration length = std::min(step, settings.duration - from);
    const std::uint64_t events = events_between(settings, from, from + length);
    for (std::size_t i = 0; i < outcome.results.size() && events > 0 && interruption() == 0; ++i) {
      // Each round, another loop goes first.
      const std::size_t loop = (i + round) % loops;
      Result& result = outcome.results[i - i % loops + loop];
      on_progress(result, done, planned);
      run_round(settings, outcome.contestants[loop], Schedule(length, events, round), result);
      done += length;
    }
  }
  outcome.interrupted = interruption() != 0;
  return outcome;
}

}  // namespace bench::latency
