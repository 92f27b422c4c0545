#include "core/handlers.hpp"

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tuple>

#include <ioloop/detail/callbacks.hpp>

#include "on_exit.hpp"

namespace ioloop::detail {
namespace {

int fd_of(std::uint64_t token) { return static_cast<int>(static_cast<std::uint32_t>(token)); }

std::string about(const char* call, int fd) {
  return std::string(call) + ": descriptor " + std::to_string(fd);
}

[[noreturn]] void throw_control_error(const char* call, int fd) {
  const int error = errno;
  throw std::system_error(
      error, std::system_category(),
      about(call, fd) + (error == EPERM ? " is of a kind that epoll cannot watch" : ""));
}

}  // namespace

void Handlers::add(int fd, Function<void(int, Events)>& callback, Events events,
                   std::source_location where) {
  if (const Handler* existing = find(fd)) {
    throw std::invalid_argument(
        about("add_handler", fd) + " already has " +
        to_string(diagnostics::Origin{diagnostics::Work::handler, existing->where}));
  }
  const std::uint64_t token = std::uint64_t{++serial_} << 32 | static_cast<std::uint32_t>(fd);
  auto handler = std::make_unique<Handler>(Handler{std::move(callback), where, token, events});
  // The kernel goes first, as it bounds the table's size. An orphan may be back under its number.
  const bool added =
      poller_.control(EPOLL_CTL_ADD, fd, events, token) ||
      (errno == EEXIST && may_have_orphans_ && poller_.control(EPOLL_CTL_MOD, fd, events, token));
  if (!added) {
    throw_control_error("add_handler", fd);
  }
  const auto index = static_cast<std::size_t>(fd);
  try {
    by_fd_.resize(std::max(by_fd_.size(), index + 1));
  } catch (...) {
    std::ignore = poller_.control(EPOLL_CTL_DEL, fd, {}, 0);
    throw;
  }
  by_fd_[index] = std::move(handler);
}

void Handlers::update(int fd, Events events) {
  Handler* handler = find(fd);
  if (handler == nullptr) {
    throw std::invalid_argument(about("update_handler", fd) + " has no handler");
  }
  if (events != handler->events && !poller_.control(EPOLL_CTL_MOD, fd, events, handler->token)) {
    throw_control_error("update_handler", fd);
  }
  handler->events = events;
}

void Handlers::remove(int fd) noexcept {
  if (find(fd) == nullptr) {
    return;
  }
  if (!poller_.control(EPOLL_CTL_DEL, fd, {}, 0)) {
    may_have_orphans_ = true;
  }
  // Out of the table first, since its destructor may use the loop.
  std::unique_ptr<Handler> handler = std::move(by_fd_[static_cast<std::size_t>(fd)]);
  if (handler.get() == running_) {
    removed_while_running_ = std::move(handler);
  }
}

void Handlers::dispatch(std::span<const epoll_event>& events, diagnostics::Activity& activity) {
  while (!events.empty() && running_here != nullptr) {
    const std::uint64_t token = events.front().data.u64;
    const Events reported = Events::from_epoll(events.front().events);
    events = events.subspan(1);
    Handler* handler = find(fd_of(token));
    if (handler == nullptr || handler->token != token) {
      saw_orphan_ = saw_orphan_ || (may_have_orphans_ && token != Poller::own_token);
      continue;
    }
    if (const Events ready = reported & (handler->events | Events::error)) {
      running_ = handler;
      const OnExit finish([this] {
        running_ = nullptr;
        removed_while_running_.reset();
      });
      activity.enter(diagnostics::Work::handler, handler->where);
      handler->callback(fd_of(token), ready);
    }
  }
}

bool Handlers::discard() noexcept {
  bool any = false;
  for (int fd = 0; fd < std::ssize(by_fd_); ++fd) {
    any = any || find(fd) != nullptr;
    remove(fd);
  }
  return any;
}

Handlers::Handler* Handlers::find(int fd) const noexcept {
  const auto index = static_cast<std::size_t>(fd);
  return index < by_fd_.size() ? by_fd_[index].get() : nullptr;
}

void Handlers::rebuild() {
  poller_.renew();
  for (const auto& handler : by_fd_) {
    // It is no error that one has been closed, and its handler is still to be removed.
    if (handler &&
        !poller_.control(EPOLL_CTL_ADD, fd_of(handler->token), handler->events, handler->token) &&
        (errno == ENOMEM || errno == ENOSPC)) {
      throw_errno("epoll_ctl");
    }
  }
  may_have_orphans_ = false;
  saw_orphan_ = false;
}

}  // namespace ioloop::detail
