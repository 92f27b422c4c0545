#include "ratio_table.hpp"

#include <algorithm>
#include <limits>
#include <ostream>

#include <spdlog/fmt/fmt.h>

namespace bench {
namespace {

bool is_ours(const std::string& loop) { return loop.starts_with("ioloop"); }

std::size_t width_of(const std::string& loop) {
  return std::max<std::size_t>(loop.size(), is_ours(loop) ? 14 : 6);
}

std::vector<std::string> distinct(const Entries& entries, std::string Entry::* field) {
  std::vector<std::string> values;
  for (const Entry& entry : entries) {
    if (std::ranges::find(values, entry.*field) == values.end()) {
      values.push_back(entry.*field);
    }
  }
  return values;
}

}  // namespace

std::string name_of(const Entry& entry) { return entry.workload + "/" + entry.loop; }

bool RatioTable::ReportContext(const Context& context) {
  PrintBasicContext(&GetErrorStream(), context);
  return true;
}

// The median of several runs comes after them, and replaces them.
void RatioTable::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type == Run::RT_Iteration || run.aggregate_name == "median") {
      nanoseconds_[run.run_name.function_name] = run.GetAdjustedRealTime();
    }
  }
  GetErrorStream() << '.' << std::flush;
}

void RatioTable::Finalize() {
  const auto loops = distinct(entries_, &Entry::loop);
  GetErrorStream() << '\n';
  GetOutputStream() << fmt::format("| {:40} |", "ns for each (best peer / ours)");
  std::string rule = fmt::format("|{:-<42}|", "");
  for (const std::string& loop : loops) {
    GetOutputStream() << fmt::format(" {:>{}} |", loop, width_of(loop));
    rule += fmt::format("{:->{}}|", ":", width_of(loop) + 2);
  }
  GetOutputStream() << '\n' << rule << '\n';
  for (const std::string& workload : distinct(entries_, &Entry::workload)) {
    print_row(workload, loops);
  }
}

void RatioTable::print_row(const std::string& workload, const std::vector<std::string>& loops) {
  constexpr double none = std::numeric_limits<double>::infinity();
  const auto time_of = [&](const std::string& loop) {
    const auto found = nanoseconds_.find(name_of({workload, loop, {}}));
    return found == nanoseconds_.end() ? none : found->second;
  };
  if (std::ranges::all_of(loops, [&](const std::string& loop) { return time_of(loop) == none; })) {
    return;
  }
  double best_peer = none;
  for (const std::string& loop : loops) {
    best_peer = std::min(best_peer, is_ours(loop) ? none : time_of(loop));
  }
  std::string row = fmt::format("| {:40} |", workload);
  for (const std::string& loop : loops) {
    const double time = time_of(loop);
    std::string cell = time == none ? "" : fmt::format("{:.{}f}", time, time < 100 ? 1 : 0);
    if (is_ours(loop) && time != none && best_peer != none) {
      cell += fmt::format(" ({:.2f}x)", best_peer / time);
    }
    row += fmt::format(" {:>{}} |", cell, width_of(loop));
  }
  GetOutputStream() << row << '\n';
}

}  // namespace bench
