#include <csignal>
#include <iostream>
#include <stdexcept>

#include "comparison.hpp"
#include "descriptor_limit.hpp"
#include "options.hpp"
#include "programme.hpp"

namespace bench {
namespace {

std::vector<Section> selected_sections(const Options& options) {
  std::vector<Section> sections = programme();
  for (Section& section : sections) {
    std::erase_if(section.rows, [&](const Row& row) { return !options.selects(row.name); });
    if (options.control) {
      Contestant twin = section.contestants.front();
      twin.column = {twin.column.name + " again", Role::control};
      section.contestants.push_back(twin);
    }
  }
  std::erase_if(sections, [](const Section& section) { return section.rows.empty(); });
  if (sections.empty()) {
    throw std::invalid_argument("no row matches");
  }
  return sections;
}

// Every child inherits all of this.
void prepare_process() {
  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  pin_to(Core::load);
}

// A row that fails does not cost the others. Returns whether all ran.
bool print_table(const Section& section, const Schedule& schedule) {
  std::vector<Column> columns;
  columns.reserve(section.contestants.size());
  for (const Contestant& contestant : section.contestants) {
    columns.push_back(contestant.column);
  }
  const bool cpu = section.quantity == Quantity::cpu;
  const Table table(std::cout, cpu ? "CPU ns" : "bytes", columns);
  bool complete = true;
  for (const Row& row : section.rows) {
    try {
      table.print_row(row.name, cpu ? compare_cpu(section.contestants, row.traffic, schedule)
                                    : compare_heap(section.contestants, row.traffic));
    } catch (const std::exception& error) {
      std::cerr << "net_bench: " << row.name << ": " << error.what() << '\n';
      complete = false;
    }
  }
  std::cout << '\n';
  return complete;
}

int run(const Options& options) {
  const std::vector<Section> sections = selected_sections(options);
  if (options.list) {
    for (const Section& section : sections) {
      for (const Row& row : section.rows) {
        std::cout << row.name << '\n';
      }
    }
    return 0;
  }
  prepare_process();
  bool complete = true;
  for (const Section& section : sections) {
    complete = print_table(section, options.schedule) && complete;
  }
  return complete ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const auto options = bench::parse_options(argc, argv);
  return options ? bench::run(*options) : 0;
} catch (const std::invalid_argument& mistake) {
  std::cerr << "net_bench: " << mistake.what() << "; see --help\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "net_bench: " << error.what() << '\n';
  return 1;
}
