#include <asio/error.hpp>

#include <ioloop/detail/task_group.hpp>
#include <ioloop/io_loop.hpp>
#include <ioloop/multi.hpp>
#include <ioloop/with_timeout.hpp>

namespace ioloop::detail {

TaskGroup::~TaskGroup() {
  if (members_) {
    members_->group = nullptr;
  }
}

Executor TaskGroup::prepare(std::size_t count) {
  members_ =
      std::make_shared<Members>(Members{this, std::vector<asio::cancellation_signal>(count)});
  running_ = 1;  // This keeps the wait from ending while it starts.
  return executor();
}

void TaskGroup::on_no_memory() {
  --running_;  // The task that did not begin.
  set_error(asio::error::no_memory);
  cancelled_ = asio::cancellation_type::terminal;
}

void TaskGroup::on_all_started() {
  if (was_cancelled()) {
    cancel_tasks(cancelled_);  // For lack of memory, or by a task that began before the others.
  }
  if (--running_ == 0) {
    finish_soon(error());
  }
}

void TaskGroup::on_task_end() {
  if (--running_ == 0) {
    finish_now();
  }
}

void TaskGroup::cancel_tasks(asio::cancellation_type_t type) {
  cancelled_ = type;
  if (!members_) {
    return;  // There was no memory to start any.
  }
  // A foreign operation may end its task, and so this wait, inside the call.
  for (const auto members = members_; asio::cancellation_signal & signal : members->signals) {
    signal.emit(type);
  }
}

void DeadlineBase::set_timer(Delay limit) {
  const auto expire = [this] {
    expired_ = true;
    cancel_tasks(asio::cancellation_type::terminal);
  };
  timer_ = loop().call_later(limit, expire, where());
}

std::exception_ptr DeadlineBase::conclude(const std::exception_ptr& failure) {
  if (timer_ != Timeout()) {  // A wait that was refused has no loop.
    loop().remove_timeout(timer_);
  }
  if (error()) {
    return to_exception(error());
  }
  return expired_ && merely_unwound(failure) ? to_exception(asio::error::timed_out) : failure;
}

std::exception_ptr MultiBase::conclude() {
  std::exception_ptr first = to_exception(error());
  for (const std::exception_ptr& failure : failures) {
    if (!first) {
      first = failure;
    } else {
      report_failure(loop(), failure, {diagnostics::Work::task, where()}, was_cancelled());
    }
  }
  return first;
}

}  // namespace ioloop::detail
