#include "support/captured_log.hpp"

#include <mutex>
#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

namespace test {
namespace {

class CallingSink : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit CallingSink(std::function<void(std::string)> write) : write_(std::move(write)) {}

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    write_({message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

 private:
  std::function<void(std::string)> write_;
};

}  // namespace

std::shared_ptr<spdlog::logger> logger_calling(std::function<void(std::string)> write) {
  return std::make_shared<spdlog::logger>("test", std::make_shared<CallingSink>(std::move(write)));
}

}  // namespace test
