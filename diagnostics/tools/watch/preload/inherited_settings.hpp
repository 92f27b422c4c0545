#pragma once

#include "settings.hpp"

namespace ioloop::watch {

/// As they were when the program was loaded, since it may well change its environment. Null until
/// the library has been initialised, and if ioloop-watch did not load it. Async-signal-safe.
[[nodiscard]] const Settings* inherited_settings() noexcept;

}  // namespace ioloop::watch
