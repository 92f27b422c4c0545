#pragma once

#include <sched.h>

#include <cstddef>
#include <vector>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace bench {

/// Those on which the calling thread may run, in order.
inline std::vector<std::size_t> allowed_cpus() {
  cpu_set_t set{};
  if (::sched_getaffinity(0, sizeof set, &set) != 0) {
    ioloop::throw_errno("sched_getaffinity");
  }
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

/// Confines the calling thread, and the threads and processes that it starts from now on.
inline void confine_to(const std::vector<std::size_t>& cpus) {
  cpu_set_t set{};
  for (const std::size_t cpu : cpus) {
    CPU_SET(cpu, &set);
  }
  if (::sched_setaffinity(0, sizeof set, &set) != 0) {
    ioloop::throw_errno("pinning a thread");
  }
}

}  // namespace bench
