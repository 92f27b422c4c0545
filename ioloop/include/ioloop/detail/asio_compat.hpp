// All that differs between versions of Asio, and all that we use of its private parts.

#pragma once

#include <utility>  // Asio 1.22 uses std::exchange without it.

#include <asio/detail/thread_context.hpp>
#include <asio/detail/thread_info_base.hpp>
#include <asio/version.hpp>

#if ASIO_VERSION >= 102300
#include <asio/as_tuple.hpp>
#else
#include <asio/experimental/as_tuple.hpp>
#endif

namespace ioloop {

#if ASIO_VERSION >= 102300
using asio::as_tuple;
#else
using asio::experimental::as_tuple;
#endif

namespace detail {

/// While one exists, Asio recycles coroutine frames and handlers on this thread, as it does inside
/// its own `run`. Otherwise each `co_await` allocates.
class AsioRecycling : asio::detail::thread_context {
  asio::detail::thread_info_base memory_;
  thread_call_stack::context scope_{this, memory_};
};

}  // namespace detail
}  // namespace ioloop
