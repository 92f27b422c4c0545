#include <cxxabi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <typeinfo>

#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/null_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/diagnostics/process_mark.hpp>

#include "json_lines.hpp"
#include "patient_write.hpp"
#include "report/json.hpp"
#include "symbols/demangle.hpp"

namespace ioloop::diagnostics {
namespace {

// Marks a message that is a JSON object. A source with no line is printed by no pattern.
constexpr spdlog::source_loc json_mark{"", 0, "ioloop json"};

// spdlog's own console sinks all share one mutex, which a loop that is stuck writing to standard
// output would be holding.
class DescriptorSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit DescriptorSink(int fd) : fd_(fd) {}
  DescriptorSink(const DescriptorSink&) = delete;
  DescriptorSink& operator=(const DescriptorSink&) = delete;
  ~DescriptorSink() override {
    try {
      catch_up();
    } catch (const std::exception&) {
      return;  // Out of memory.
    }
  }

  std::atomic<int> json_users{0};

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (catch_up()) {
      write(message);
    } else {
      ++dropped_;
    }
  }

  // False while the log is stuck.
  bool catch_up() {
    if (process_.inherited()) {  // What is held is the parent's to write.
      process_ = {};
      unsent_.clear();
      dropped_ = 0;
    }
    unsent_ = send(unsent_, {});
    if (!unsent_.empty()) {
      return false;
    }
    if (dropped_ > 0) {
      const std::string notice =
          fmt::format("{} messages were dropped while this log was not being read", dropped_);
      dropped_ = 0;
      write({"ioloop", spdlog::level::warn, notice});
    }
    return true;
  }

  void write(const spdlog::details::log_msg& message) {
    spdlog::memory_buf_t text;
    format(message, text);
    // Behind a notice that has not gone, it must wait its turn.
    const std::string_view line(text.data(), text.size());
    unsent_ += unsent_.empty() ? send(line, std::chrono::seconds(1)) : line;
  }

  // Returns what is left for later. After an error, as on a full disk, nothing is.
  [[nodiscard]] std::string_view send(std::string_view text,
                                      std::chrono::milliseconds patience) const {
    const std::size_t size =
        write_whole(fd_, text, {.patience = patience, .leave_half_of_a_pipe = false});
    return text.substr(size == text.size() || errno == EAGAIN ? size : text.size());
  }

  void flush_() override { catch_up(); }

  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& text) {
    const std::string_view payload(message.payload.data(), message.payload.size());
    if (message.source.funcname == json_mark.funcname) {
      text.append(std::string(payload) + '\n');
    } else if (json_users > 0) {
      const auto level = spdlog::level::to_string_view(message.level);
      text.append(message_to_json({level.data(), level.size()}, payload) + '\n');
    } else {
      formatter_->format(message, text);
    }
  }

  ProcessMark process_;
  int fd_;
  std::string unsent_;
  std::uint64_t dropped_ = 0;
};

bool is_single_threaded(const spdlog::sink_ptr& sink) {
  using spdlog::details::console_nullmutex;
  using spdlog::sinks::ansicolor_sink;
  using spdlog::sinks::base_sink;
  using spdlog::sinks::stdout_sink_base;
  if (dynamic_cast<spdlog::sinks::null_sink_mt*>(sink.get()) != nullptr) {
    return false;  // It has no state, and so no mutex.
  }
  return dynamic_cast<base_sink<spdlog::details::null_mutex>*>(sink.get()) != nullptr ||
         dynamic_cast<stdout_sink_base<console_nullmutex>*>(sink.get()) != nullptr ||
         dynamic_cast<ansicolor_sink<console_nullmutex>*>(sink.get()) != nullptr;
}

}  // namespace

std::shared_ptr<spdlog::logger> make_logger(std::string name, int fd) {
  return std::make_shared<spdlog::logger>(std::move(name), std::make_shared<DescriptorSink>(fd));
}

std::shared_ptr<spdlog::logger> checked_logger(std::shared_ptr<spdlog::logger> logger) {
  if (!logger) {
    logger = make_logger("ioloop", STDERR_FILENO);
    logger->set_pattern("[%l] %v");
  }
  // An asynchronous logger calls its sinks from its own thread, whoever logs.
  if (dynamic_cast<spdlog::async_logger*>(logger.get()) == nullptr &&
      std::ranges::any_of(logger->sinks(), is_single_threaded)) {
    throw std::invalid_argument(
        fmt::format("logger '{}' has a sink that is not thread-safe, and stalls are logged from "
                    "another thread: use the _mt form of the sink",
                    printable(logger->name())));
  }
  return logger;
}

JsonLines::JsonLines(const spdlog::logger& logger) {
  for (const spdlog::sink_ptr& sink : logger.sinks()) {
    if (auto* ours = dynamic_cast<DescriptorSink*>(sink.get())) {
      sink_ = sink;
      ++ours->json_users;
      break;
    }
  }
}

JsonLines::~JsonLines() {
  if (auto* ours = dynamic_cast<DescriptorSink*>(sink_.get())) {
    --ours->json_users;
  }
}

void log_json(spdlog::logger& logger, spdlog::level::level_enum level, const std::string& object) {
  logger.log(json_mark, level, spdlog::string_view_t(object));
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

std::string describe(const std::exception_ptr& error) {
  if (!error) {
    return "a foreign exception";
  }
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return printable(demangle(typeid(exception).name()) + ": " + exception.what());
  } catch (...) {
    return "an exception of type " + demangle(abi::__cxa_current_exception_type()->name());
  }
}

}  // namespace ioloop::diagnostics
