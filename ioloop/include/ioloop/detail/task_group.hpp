#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <ioloop/detail/task.hpp>

namespace ioloop::detail {

/// A wait for tasks of its own. Cancelling it cancels them, and it ends only when they all have, so
/// none outlives what it refers to.
class TaskGroup : public Wait {
 public:
  ~TaskGroup() override;

 protected:
  /// Starts each task. `store(index, exception, value...)` is called as it ends. If memory runs
  /// out, those that have begun are cancelled, and the wait fails once they have ended.
  template <class Tasks, class Store>
  void spawn_all(Tasks& tasks, const Store& store) {
    const Executor executor = prepare(tasks.size());
    try {
      for (std::size_t i = 0; i < tasks.size(); ++i) {
        ++running_;
        spawn_cancellable(executor, std::move(tasks[i]), members_->signals[i],
                          [members = members_, store, i](auto... outcome) {
                            if (members->group != nullptr) {
                              store(i, std::move(outcome)...);
                              members->group->on_task_end();
                            }
                          });
      }
    } catch (const std::bad_alloc&) {
      on_no_memory();
    }
    on_all_started();
  }

  void cancel_tasks(asio::cancellation_type_t type);
  [[nodiscard]] bool was_cancelled() const noexcept {
    return cancelled_ != asio::cancellation_type::none;
  }

 private:
  // The tasks keep this alive, since the loop may destroy them after the wait.
  struct Members {
    TaskGroup* group;
    std::vector<asio::cancellation_signal> signals;
  };

  Executor prepare(std::size_t count);
  void on_no_memory();
  void on_all_started();
  void on_task_end();
  void cancel(asio::cancellation_type_t type) override { cancel_tasks(type); }
  void withdraw() override {}

  std::shared_ptr<Members> members_;
  std::size_t running_ = 0;
  asio::cancellation_type_t cancelled_ = asio::cancellation_type::none;
};

}  // namespace ioloop::detail
