#include "preload/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <ioloop/diagnostics/descriptor_table.hpp>
#include <ioloop/diagnostics/file_descriptor.hpp>
#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/diagnostics/signal_block.hpp>

#include "patient_write.hpp"
#include "preload/inherited_settings.hpp"
#include "report/json.hpp"

namespace ioloop::watch {

/// The log as all of a process's threads share it. What a stuck log has no room for is dropped.
class LogWriter {
 public:
  explicit LogWriter(int fd) : fd_(fd) {}

  void write(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    if ((dropped_ > 0 && !own_up()) || !send(message, {})) {
      ++dropped_;
    }
  }

 private:
  // A log that was stuck is not waited for again until it has taken something.
  bool own_up() {
    const std::string text = fmt::format("process {} dropped {} message{} while the log was stuck",
                                         ::getpid(), dropped_, dropped_ == 1 ? "" : "s");
    const std::string line = inherited_settings()->json
                                 ? diagnostics::message_to_json("error", text)
                                 : "ioloop-watch: " + text;
    if (!send((in_mid_line_ ? "\n" : "") + line + '\n', {.patience = {}})) {
      return false;
    }
    dropped_ = 0;
    return true;
  }

  bool send(std::string_view text, diagnostics::WriteManners manners) {
    const std::size_t size = diagnostics::write_whole(fd_, text, manners);
    if (size > 0) {
      in_mid_line_ = text[size - 1] != '\n';
    }
    return size == text.size();
  }

  int fd_;
  std::mutex mutex_;
  std::uint64_t dropped_ = 0;
  bool in_mid_line_ = false;
};

namespace {

// Not through stdio, whose lock a stalled thread may hold.
class DescriptorSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit DescriptorSink(std::shared_ptr<LogWriter> writer) : writer_(std::move(writer)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    // Nor through spdlog's patterns, which take the lock of the time zone.
    const Settings& settings = *inherited_settings();
    std::string opening;
    if (!settings.json) {
      opening = fmt::format(
          "{}[{}] {}: ", settings.log.path.empty() ? "" : diagnostics::in_utc(message.time) + ' ',
          spdlog::level::to_string_view(message.level), message.logger_name);
    }
    writer_->write(fmt::format("{}{}\n", opening, message.payload));
  }
  void flush_() override {}

  std::shared_ptr<LogWriter> writer_;
};

// Under that number a daemon may have a database, and a child a pipe whose contents are parsed.
int standard_error() noexcept {
  return FileId::of(STDERR_FILENO) == inherited_settings()->standard_error ? STDERR_FILENO : -1;
}

mode_t type_of(int fd) noexcept {
  struct stat status{};
  return ::fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

int inherited_descriptor(const SharedFile& file) {
  return FileId::of(file.fd) == file.id ? file.fd : -1;
}

int reopen(const SharedFile& file, int errors) {
  const int fd = ::open(file.path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) {
    const char* reason = ::strerrordesc_np(errno);
    diagnostics::write_whole(
        errors, fmt::format("ioloop-watch: process {} cannot write to {}: {}\n", ::getpid(),
                            file.path, reason));
  }
  return fd;
}

}  // namespace

Output Output::open_in_private_table() {
  const Settings& settings = *inherited_settings();
  // First, so that the program cannot replace a descriptor that has been looked at.
  diagnostics::use_own_descriptor_table({settings.log.fd, settings.folded.fd, STDERR_FILENO});
  const int errors = standard_error();
  Output output;
  output.log = inherited_descriptor(settings.log);
  output.folded = inherited_descriptor(settings.folded);
  diagnostics::use_own_descriptor_table({errors, output.log, output.folded});

  if (output.folded < 0 && !settings.folded.path.empty()) {
    output.folded = reopen(settings.folded, errors);
  }
  if (output.log < 0 && !settings.log.path.empty()) {
    output.log = reopen(settings.log, errors);
  }
  if (output.log < 0) {
    output.log = errors;
    output.withholds_end = type_of(errors) == S_IFIFO || type_of(errors) == S_IFSOCK;
  } else {
    ::close(errors);
  }
  output.writer = std::make_shared<LogWriter>(output.log);
  return output;
}

void Output::follow_program(pid_t thread) {
  const std::string table = fmt::format("/proc/self/task/{}/fd/", thread);
  struct stat status{};
  const bool is_open = ::stat((table + '2').c_str(), &status) == 0;
  // Without /proc there is no telling.
  const bool let_go =
      is_open ? FileId{status.st_dev, status.st_ino} != inherited_settings()->standard_error
              : errno == ENOENT && ::stat(table.c_str(), &status) == 0;
  if (let_go) {
    // The number stays taken, by something that cannot be written to.
    const FileDescriptor nothing(::open("/", O_PATH | O_CLOEXEC));
    withholds_end = nothing.get() < 0 || ::dup2(nothing.get(), log) < 0;
  }
}

std::shared_ptr<spdlog::logger> Output::logger(std::string name) const {
  return std::make_shared<spdlog::logger>(std::move(name),
                                          std::make_shared<DescriptorSink>(writer));
}

std::string thread_name() {
  // Not the kernel's name, which is cut short; and a process title may follow the program's.
  const std::string_view title = program_invocation_short_name;
  return fmt::format("{}[{}{}]", diagnostics::printable(title.substr(0, title.find_first_of(" :"))),
                     ::getpid(), ::gettid() == ::getpid() ? "" : fmt::format("/{}", ::gettid()));
}

void complain(std::string_view text, std::string_view reason) noexcept try {
  const std::string line = fmt::format("ioloop-watch: {} {}{}\n", thread_name(), text, reason);
  const diagnostics::SignalBlock no_sigpipe;
  errno = 0;
  diagnostics::write_whole(standard_error(), line);
  if (errno == EPIPE) {
    sigset_t raised;
    ::sigemptyset(&raised);
    ::sigaddset(&raised, SIGPIPE);
    const timespec no_wait{};
    ::sigtimedwait(&raised, nullptr, &no_wait);
  }
} catch (const std::exception&) {
  return;  // Out of memory.
}

}  // namespace ioloop::watch
