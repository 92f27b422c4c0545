#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <ioloop/detail/operation.hpp>

namespace ioloop::detail {

/// A function to run on another thread. The loop and that thread share it.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual void run() = 0;

  std::atomic<bool> cancelled{false};
  std::exception_ptr error;
  /// Null once nobody waits. For the loop's thread.
  Wait* wait = nullptr;
};

class JobWaitBase : public Wait {
 protected:
  void submit(std::shared_ptr<Job> job);
  [[nodiscard]] Job& job() const noexcept { return *job_; }

 private:
  void withdraw() override;

  std::shared_ptr<Job> job_;
};

template <class F>
class JobWait : public JobWaitBase {
 public:
  using Value = std::decay_t<std::invoke_result_t<F&>>;
  using Signature = typename Outcome<Value>::Signature;

 protected:
  void start(F function) { submit(std::make_shared<Call>(std::move(function))); }

  typename Outcome<Value>::Tuple results() {
    typename Outcome<Value>::Tuple outcome;
    if (!error()) {
      outcome = std::move(static_cast<Call&>(job()).outcome);
    }
    std::get<0>(outcome) = error() ? to_exception(error()) : std::move(job().error);
    return outcome;
  }

 private:
  struct Call final : Job {
    explicit Call(F&& call) : function(std::move(call)) {}

    void run() override {
      if constexpr (std::is_void_v<Value>) {
        function();
      } else {
        std::get<1>(outcome) = function();
      }
    }

    F function;
    typename Outcome<Value>::Tuple outcome;
  };
};

}  // namespace ioloop::detail
