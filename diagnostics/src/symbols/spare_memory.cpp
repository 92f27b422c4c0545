#include "symbols/spare_memory.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/user.h>

#include <array>
#include <sstream>

#include "proc_file.hpp"

namespace ioloop::diagnostics {

bool has_memory_for_symbols(std::size_t file_size) {
  rlimit address_space{};
  rlimit data{};
  ::getrlimit(RLIMIT_AS, &address_space);
  ::getrlimit(RLIMIT_DATA, &data);
  if (address_space.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) {
    return true;
  }
  std::istringstream fields(
      read_proc_file(FileDescriptor(::open("/proc/thread-self/statm", O_RDONLY | O_CLOEXEC))));
  std::array<rlim_t, 6> pages{};  // The first is all that is mapped, and the last is the data.
  for (rlim_t& count : pages) {
    fields >> count;
  }
  if (!fields) {
    return false;
  }
  // Debug data may be compressed, or in a larger file of its own, as the C library's is.
  const rlim_t needed = (rlim_t{64} << 20) + 4 * file_size;
  return pages.front() * PAGE_SIZE + needed <= address_space.rlim_cur &&
         pages.back() * PAGE_SIZE + needed <= data.rlim_cur;
}

}  // namespace ioloop::diagnostics
