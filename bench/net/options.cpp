#include "options.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

#include <CLI/CLI.hpp>

namespace bench {

// The mark lets a filter tell "pipeline of 1" from "pipeline of 16".
bool Options::selects(const std::string& row) const {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return ::fnmatch(("*" + filter + "*").c_str(), (row + "$").c_str(), FNM_CASEFOLD) == 0;
         });
}

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  CLI::App flags(
      "Compares servers' CPU time for each operation, and their heap for each idle connection.",
      "net_bench");
  const auto add_time = [&flags]<class Time>(const char* name, Time& time, const char* help) {
    flags.add_option_function<double>(
             name, [&time](double count) { time = Time(count); }, help)
        ->check(CLI::Range(0.001, 3600.0));
  };
  flags.add_option("filters", options.filters,
                   "Run the rows whose names contain any of these; * is any text, and $ the end");
  flags.add_flag("--list", options.list, "Name those rows, and run nothing");
  add_time("--seconds", options.schedule.row, "For each row, shared by its servers (default 5)");
  add_time("--slice", options.schedule.slice, "One server's turn, in milliseconds (default 10)");
  flags.add_flag("--control", options.control,
                 "Run the first server twice: the two columns differ only by noise");
  try {
    flags.parse(argc, argv);
  } catch (const CLI::CallForHelp& help) {
    flags.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  return options;
}

}  // namespace bench
