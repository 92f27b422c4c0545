#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

namespace test {

/// Far longer than anything should take, even on a loaded machine.
inline constexpr std::chrono::seconds patience{60};

/// Values that one thread adds and another waits for.
template <class T>
class SharedList {
 public:
  void add(T value) {
    const std::scoped_lock lock(mutex_);
    values_.push_back(std::move(value));
    changed_.notify_all();
  }

  [[nodiscard]] std::vector<T> all() const {
    const std::scoped_lock lock(mutex_);
    return values_;
  }

  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return values_.size();
  }

  /// The value at `index`, once there is one.
  T wait_for(std::size_t index) const {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, patience, [&] { return values_.size() > index; })) {
      throw std::runtime_error("the value did not come");
    }
    return values_[index];
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::vector<T> values_;
};

}  // namespace test
