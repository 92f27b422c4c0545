#include "preload/inherited_settings.hpp"

#include <atomic>
#include <cerrno>
#include <exception>
#include <utility>

#include "preload/private_libraries.hpp"

namespace ioloop::watch {
namespace {

// Never destroyed, since threads poll while the process exits.
constinit std::atomic<const Settings*> inherited{nullptr};

// By its first poll, a process may have changed its user or its root.
void load_while_readable() noexcept try {
  load_private_libraries();
} catch (const std::exception&) {
  return;  // That poll says why.
}

[[gnu::constructor]] void take_stock() {
  const int saved_errno = errno;
  if (auto settings = Settings::from_environment()) {
    load_while_readable();
    inherited = new Settings(std::move(*settings));
  }
  errno = saved_errno;
}

}  // namespace

const Settings* inherited_settings() noexcept { return inherited; }

}  // namespace ioloop::watch
