#pragma once

#include <sys/resource.h>

#include <algorithm>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace test {

/// Sets one of the process's limits, as far as the hard limit allows, for as long as it lives.
class SoftLimit {
 public:
  SoftLimit(int resource, rlim_t value) : resource_(resource) {
    ::getrlimit(resource, &usual_);
    const rlimit limit{std::min(value, usual_.rlim_max), usual_.rlim_max};
    if (::setrlimit(resource, &limit) != 0) {
      ioloop::throw_errno("setrlimit");
    }
  }
  SoftLimit(const SoftLimit&) = delete;
  SoftLimit& operator=(const SoftLimit&) = delete;
  ~SoftLimit() { ::setrlimit(resource_, &usual_); }

 private:
  int resource_;
  rlimit usual_{};
};

}  // namespace test
