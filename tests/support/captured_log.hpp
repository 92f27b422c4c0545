#pragma once

#include <functional>
#include <memory>
#include <string>

#include <spdlog/fwd.h>

#include "support/shared_list.hpp"

namespace test {

/// A logger whose thread-safe sink calls `write` with each message, under its lock.
std::shared_ptr<spdlog::logger> logger_calling(std::function<void(std::string)> write);

/// A logger that keeps its messages.
struct CapturedLog {
  std::shared_ptr<SharedList<std::string>> lines = std::make_shared<SharedList<std::string>>();
  std::shared_ptr<spdlog::logger> logger =
      logger_calling([list = lines](std::string line) { list->add(std::move(line)); });
};

}  // namespace test
