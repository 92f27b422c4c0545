#pragma once

#include <optional>
#include <string>
#include <vector>

#include "comparison.hpp"

namespace bench {

struct Options {
  std::vector<std::string> filters;
  Schedule schedule;
  bool list = false;
  bool control = false;

  [[nodiscard]] bool selects(const std::string& row) const;
};

/// Empty if they asked for help, which has been printed. Throws std::invalid_argument for a
/// mistake.
[[nodiscard]] std::optional<Options> parse_options(int argc, char** argv);

}  // namespace bench
