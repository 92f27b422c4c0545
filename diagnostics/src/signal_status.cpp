#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <stdexcept>
#include <system_error>

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/diagnostics/signal_status.hpp>

namespace ioloop::diagnostics {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string line(std::string_view field, std::string_view meaning, SignalMask mask) {
  return fmt::format("{:7} {:20} {}{}\n", field, meaning, mask.bits == 0 ? "none" : "",
                     fmt::join(mask.names(), " "));
}

}  // namespace

std::string signal_name(int signo) {
  if (signo >= SIGRTMIN && signo <= SIGRTMAX) {
    // As `kill -l` has them: counted from the nearer end.
    const bool low = signo - SIGRTMIN <= SIGRTMAX - signo;
    const int offset = signo - (low ? SIGRTMIN : SIGRTMAX);
    return (low ? "SIGRTMIN" : "SIGRTMAX") + (offset == 0 ? "" : fmt::format("{:+}", offset));
  }
  const char* name = signo == SIGIO ? "IO" : ::sigabbrev_np(signo);
  return "SIG" + (name != nullptr ? name : std::to_string(signo));
}

SignalMask SignalMask::parse(std::string_view text) {
  std::string_view digits = trimmed(text);
  digits.remove_prefix(digits.starts_with("0x") || digits.starts_with("0X") ? 2 : 0);
  SignalMask mask;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), mask.bits, 16);
  if (error != std::errc{} || stop != digits.end()) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a signal mask of up to 16 hexadecimal digits", printable(text)));
  }
  return mask;
}

bool SignalMask::contains(int signo) const noexcept {
  return signo >= 1 && signo <= 64 && (bits >> (signo - 1) & 1) != 0;
}

std::vector<std::string> SignalMask::names() const {
  std::vector<std::string> result;
  for (int signo = 1; signo <= 64; ++signo) {
    if (contains(signo)) {
      result.push_back(signal_name(signo));
    }
  }
  return result;
}

SignalStatus SignalStatus::read(pid_t process_or_thread) {
  const std::string path = fmt::format("/proc/{}/status", process_or_thread);
  std::ifstream file(path);
  if (!file) {
    throw std::system_error(errno == ENOENT ? ESRCH : errno, std::system_category(),
                            std::to_string(process_or_thread));
  }
  std::map<std::string, std::string> fields;
  for (std::string key, value; std::getline(file, key, ':') && std::getline(file, value);) {
    fields[key] = trimmed(value);
  }
  const auto field = [&](const std::string& key) {
    if (!fields.contains(key)) {
      throw std::runtime_error(fmt::format("{} has no {} line", path, key));
    }
    return fields[key];
  };
  const std::string queue = field("SigQ");  // "QUEUED/LIMIT"
  return {.name = printable(field("Name")),
          .queued = std::stoull(queue),
          .queue_limit = std::stoull(queue.substr(queue.find('/') + 1)),
          .pending_for_thread = SignalMask::parse(field("SigPnd")),
          .pending_for_process = SignalMask::parse(field("ShdPnd")),
          .blocked = SignalMask::parse(field("SigBlk")),
          .ignored = SignalMask::parse(field("SigIgn")),
          .caught = SignalMask::parse(field("SigCgt"))};
}

std::string to_string(const SignalStatus& status) {
  return fmt::format("{:7} {:20} {} of {}\n", "SigQ", "queued for the user", status.queued,
                     status.queue_limit) +
         line("SigPnd", "pending for thread", status.pending_for_thread) +
         line("ShdPnd", "pending for process", status.pending_for_process) +
         line("SigBlk", "blocked", status.blocked) + line("SigIgn", "ignored", status.ignored) +
         line("SigCgt", "caught", status.caught);
}

}  // namespace ioloop::diagnostics
