#include "tasks/jobs.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include <asio/error.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include <ioloop/diagnostics/signal_block.hpp>

#include "reactor.hpp"

namespace ioloop::detail {

// What the other threads may touch. A pool of the user's can outlive the loop.
struct Jobs::Bridge {
  std::mutex mutex;
  std::condition_variable idle;
  std::size_t running = 0;
  Jobs* jobs = nullptr;  // Null once closed.
};

// Asio's pool hangs if it can start only some of its threads, so these are ours.
class Jobs::Pool {
 public:
  explicit Pool(std::size_t size) {
    const diagnostics::SignalBlock inherited_by_the_threads;
    try {
      while (threads_.size() < size) {
        threads_.emplace_back([this] {
          diagnostics::unblock_faults();
          pool_.attach();
        });
      }
    } catch (const std::system_error&) {
      if (threads_.empty()) {
        throw;
      }
    }
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { pool_.stop(); }

  auto get_executor() { return pool_.get_executor(); }

 private:
  asio::thread_pool pool_{0};
  std::vector<std::jthread> threads_;
};

Jobs::Jobs(IOLoop& loop, std::size_t threads, std::size_t limit)
    : loop_(loop), threads_(threads), limit_(limit), bridge_(std::make_shared<Bridge>()) {
  bridge_->jobs = this;
}

Jobs::~Jobs() = default;

void Jobs::submit(std::shared_ptr<Job> job, std::source_location where) {
  if (outstanding_ >= limit_) {
    throw std::system_error(Error::executor_full);
  }
  if (!executor_) {
    pool_ = std::make_unique<Pool>(
        threads_ > 0 ? threads_
                     : std::size_t{5} * std::max(std::thread::hardware_concurrency(), 1U));
    executor_ = pool_->get_executor();
  }
  asio::post(executor_, [bridge = bridge_, own = std::move(job), where]() mutable {
    run(*bridge, std::move(own), where);
  });
  ++outstanding_;
}

void Jobs::run(Bridge& bridge, std::shared_ptr<Job> job, std::source_location where) {
  std::unique_lock lock(bridge.mutex);
  Jobs* jobs = bridge.jobs;
  if (jobs == nullptr) {
    return;
  }
  ++bridge.running;
  lock.unlock();
  try {
    if (!job->cancelled) {
      job->run();
    }
  } catch (...) {
    job->error = std::current_exception();
  }
  // The job goes back whole, so that the loop's thread destroys what it captured.
  jobs->loop_.add_callback([jobs, own = std::move(job), where] { jobs->on_end(*own, where); },
                           where);
  lock.lock();
  if (--bridge.running == 0) {
    bridge.idle.notify_all();
  }
}

void Jobs::on_end(Job& job, std::source_location where) {
  --outstanding_;
  if (job.wait != nullptr) {
    job.wait->finish_now();
  } else {
    report_failure(loop_, job.error, {diagnostics::Work::callback, where});
  }
}

void Jobs::close() {
  {
    std::unique_lock lock(bridge_->mutex);
    bridge_->jobs = nullptr;
    // A job may be waiting for a callback of its own, and is freed when that is destroyed.
    while (!bridge_->idle.wait_for(lock, std::chrono::milliseconds(10),
                                   [this] { return bridge_->running == 0; })) {
      lock.unlock();
      reactor_of(loop_).callbacks.discard();
      lock.lock();
    }
  }
  executor_ = {};
  pool_.reset();
  limit_ = 0;
}

void JobWaitBase::submit(std::shared_ptr<Job> job) {
  job_ = job;
  job->wait = this;
  try {
    reactor().jobs.submit(std::move(job), where());
  } catch (const std::system_error& error) {
    finish_soon(error.code());
  }
}

void JobWaitBase::withdraw() {
  job_->cancelled = true;
  job_->wait = nullptr;
}

}  // namespace ioloop::detail
