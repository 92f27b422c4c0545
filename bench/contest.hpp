#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// One loop's way to do one workload.
struct Entry {
  std::string workload;
  std::string loop;
  /// Does the work once, and returns the nanoseconds for each operation.
  std::function<double()> measure;
};

using Entries = std::vector<Entry>;

void enter_ioloop(Entries& entries);
void enter_asio(Entries& entries);
void enter_libuv(Entries& entries);
void enter_libev(Entries& entries);
void enter_coroutines(Entries& entries);

}  // namespace bench
