#include <csignal>

#include <ioloop/diagnostics/signal_status.hpp>
#include <ioloop/subprocess.hpp>

#include "process/child.hpp"
#include "process/spawn.hpp"
#include "reactor.hpp"

namespace ioloop {
namespace {

class ExitCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ioloop.exit"; }

  [[nodiscard]] std::string message(int status) const override {
    return status < 0 ? "the process was killed by " + diagnostics::signal_name(-status)
                      : "the process exited with status " + std::to_string(status);
  }
};

}  // namespace

const std::error_category& exit_category() noexcept {
  static const ExitCategory category;
  return category;
}

Subprocess::Subprocess(IOLoop& loop, const std::vector<std::string>& arguments,
                       const SubprocessOptions& options, std::source_location where)
    : loop_(&detail::reactor_of(loop).owned().owner) {
  detail::Spawned spawned = detail::spawn(arguments, options);
  child_ = detail::Child::adopt(loop, spawned.pid, where);
  input = std::move(spawned.pipes[0]);
  output = std::move(spawned.pipes[1]);
  error = std::move(spawned.pipes[2]);
}

Subprocess::~Subprocess() {
  if (child_) {
    child_->send_signal(SIGKILL);
  }
}

pid_t Subprocess::pid() const noexcept { return child_->pid(); }

std::optional<int> Subprocess::status() const noexcept { return child_->status(); }

void Subprocess::send_signal(int signo) const {
  if (!child_->send_signal(signo)) {
    throw_errno("Subprocess::send_signal");
  }
}

void detail::ExitWaiter::start(std::shared_ptr<Child> child, bool check) {
  child_ = std::move(child);
  check_ = check;
  Waiter::start(&child_->ended);
}

std::tuple<std::error_code, int> detail::ExitWaiter::results() {
  const int status = error() ? 0 : child_->status().value_or(0);
  return {check_ && status != 0 ? std::error_code(status, exit_category()) : error(), status};
}

}  // namespace ioloop
