#include <stdexcept>

#include <ioloop/locks.hpp>

namespace ioloop {

void Condition::notify(std::size_t count) {
  for (; count > 0 && waiters_.has_waiters(); --count) {
    waiters_.release();
  }
}

void Condition::notify_all() {
  waiters_.open();
  waiters_.shut();
}

Permit& Permit::operator=(Permit&& other) noexcept {
  if (this != &other) {
    release();
    source_ = std::move(other.source_);
  }
  return *this;
}

void Permit::release() {
  if (const auto source = std::exchange(source_, nullptr)) {
    source->release();
  }
}

Semaphore::Semaphore(IOLoop& loop, std::size_t value, std::size_t bound)
    : loop_(&loop),
      bound_(bound),
      waiters_(std::make_shared<detail::WaitList>(detail::WaitList::Spare::kept, value)) {
  if (value > bound) {
    throw std::invalid_argument("a semaphore's value cannot start above its bound");
  }
}

void Semaphore::release() {
  if (value() >= bound_) {
    throw std::logic_error("a lock or semaphore was released more often than it was acquired");
  }
  waiters_->release();
}

}  // namespace ioloop
