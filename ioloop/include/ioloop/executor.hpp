#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <asio/execution/blocking.hpp>
#include <asio/execution/context.hpp>
#include <asio/execution_context.hpp>

#include <ioloop/detail/callbacks.hpp>
#include <ioloop/diagnostics/activity.hpp>

namespace ioloop {
namespace detail {

/// A loop, and a place in the program that asked for its executor. The loop keeps one for each such
/// place, so an executor can name its task in a stall report and still be one pointer wide.
struct TaskSite {
  Callbacks& callbacks;
  diagnostics::Activity& activity;
  asio::execution_context& loop;
  std::source_location where;
  const TaskSite* next;
};

inline bool same_line(std::source_location a, std::source_location b) noexcept {
  return a.line() == b.line() && a.file_name() == b.file_name();
}

/// Gives the running work to a task until the end of the scope.
class InTask {
 public:
  explicit InTask(const TaskSite& site) noexcept
      : activity_(site.activity), outer_(activity_.origin()) {
    // A task's parts resume one another, and the co_await that began it all still holds.
    if (outer_.kind != diagnostics::Work::task || !same_line(outer_.where, site.where)) {
      activity_.rename({diagnostics::Work::task, site.where});
    }
  }
  InTask(const InTask&) = delete;
  InTask& operator=(const InTask&) = delete;
  ~InTask() { activity_.rename(outer_); }

 private:
  diagnostics::Activity& activity_;
  diagnostics::Origin outer_;
};

}  // namespace detail

/// An IOLoop's executor, for Asio. Any thread may use it, for as long as the loop exists.
///
/// It counts no outstanding work, since a loop runs until it is stopped.
class Executor {
 public:
  /// Refers to no loop, and can only be assigned to and compared.
  Executor() = default;
  explicit Executor(const detail::TaskSite& site) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(&site)) {}

  /// On the loop's thread this calls `function` at once, as `asio::dispatch` expects, unless
  /// `blocking.never` was required, as `asio::post` does.
  template <class F>
  void execute(F&& function) const {
    const detail::TaskSite& place = *site();
    if ((bits_ & never_blocks) == 0 && detail::running_here == &place.callbacks) {
      std::decay_t<F> own(std::forward<F>(function));
      const detail::InTask scope(place);
      detail::call_visibly(own);
    } else if (!place.callbacks.abandoned()) {
      place.callbacks.add<diagnostics::Work::task>(std::forward<F>(function), place.where);
    } else {
      diagnostics::abandon(new std::decay_t<F>(std::forward<F>(function)));
    }
  }

  [[nodiscard]] Executor require(asio::execution::blocking_t::never_t /*property*/) const noexcept {
    return Executor(bits_ | never_blocks);
  }
  [[nodiscard]] Executor require(
      asio::execution::blocking_t::possibly_t /*property*/) const noexcept {
    return Executor(bits_ & ~never_blocks);
  }

  [[nodiscard]] asio::execution::blocking_t query(
      asio::execution::blocking_t property) const noexcept {
    using Blocking = decltype(property);
    return (bits_ & never_blocks) != 0 ? Blocking(Blocking::never) : Blocking(Blocking::possibly);
  }
  [[nodiscard]] asio::execution_context& query(
      asio::execution::context_t /*property*/) const noexcept {
    return site()->loop;
  }

  [[nodiscard]] bool running_in_this_thread() const noexcept {
    return detail::running_here == &site()->callbacks;
  }

  // What `asio::strand` asks of an executor when work is counted through it.
  void on_work_started() const noexcept {}
  void on_work_finished() const noexcept {}

  friend bool operator==(Executor a, Executor b) noexcept {
    return a.bits_ == b.bits_ ||
           (a.site() != nullptr && b.site() != nullptr && &a.site()->loop == &b.site()->loop &&
            (a.bits_ & never_blocks) == (b.bits_ & never_blocks));
  }

  /// For ioloop's own operations.
  [[nodiscard]] const detail::TaskSite* site() const noexcept {
    return reinterpret_cast<const detail::TaskSite*>(bits_ & ~never_blocks);
  }

 private:
  static constexpr std::uintptr_t never_blocks = 1;

  explicit Executor(std::uintptr_t bits) noexcept : bits_(bits) {}

  std::uintptr_t bits_ = 0;
};

}  // namespace ioloop
