#include "tasks/jobs.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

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

class Jobs::Pool : public asio::thread_pool {
  using thread_pool::thread_pool;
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
    const diagnostics::SignalBlock inherited_by_the_threads;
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
    bridge_->idle.wait(lock, [this] { return bridge_->running == 0; });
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
