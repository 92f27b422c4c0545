#pragma once

#include <cstddef>
#include <memory>
#include <source_location>

#include <asio/any_io_executor.hpp>

#include <ioloop/detail/job.hpp>

namespace ioloop::detail {

/// Sends a loop's jobs to other threads, and their endings back.
class Jobs {
 public:
  Jobs(IOLoop& loop, std::size_t threads, std::size_t limit);
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  ~Jobs();

  void set_executor(asio::any_io_executor executor) { executor_ = std::move(executor); }

  /// Throws std::system_error if there are too many, or no thread can be started.
  void submit(std::shared_ptr<Job> job, std::source_location where);

  /// Waits for the jobs that have begun. No other will begin, and none will use the loop.
  void close();

 private:
  struct Bridge;
  class Pool;

  static void run(Bridge& bridge, std::shared_ptr<Job> job, std::source_location where);
  void on_end(Job& job, std::source_location where);

  IOLoop& loop_;
  std::size_t threads_;
  std::size_t limit_;
  std::size_t outstanding_ = 0;
  std::shared_ptr<Bridge> bridge_;
  std::unique_ptr<Pool> pool_;
  asio::any_io_executor executor_;
};

}  // namespace ioloop::detail
