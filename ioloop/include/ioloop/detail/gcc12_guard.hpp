#pragma once

#include <string_view>
#include <type_traits>

#include <asio/use_awaitable.hpp>

#include <ioloop/detail/asio_compat.hpp>

namespace ioloop::detail {

template <class F>
constexpr bool is_lambda_that_gcc12_would_break() {
#if defined(__clang__) || __GNUC__ > 12
  return false;
#else
  // A lambda with captures cannot be assigned to, and GCC names it `scope::<lambda(...)>`.
  return !std::is_trivially_destructible_v<F> && !std::is_move_assignable_v<F> &&
         std::string_view(__PRETTY_FUNCTION__).ends_with(")>]");
#endif
}

/// Whether a token is `use_awaitable`, or adapts it as `as_tuple` does.
template <class Token>
inline constexpr bool awaits = false;
template <template <class...> class Adapter, class Inner, class... Rest>
inline constexpr bool awaits<Adapter<Inner, Rest...>> =
    std::is_same_v<Adapter<Inner, Rest...>, asio::use_awaitable_t<>> || awaits<Inner>;

/// GCC 12 destroys a lambda's captures twice if it is written inside a `co_await` expression. This
/// refuses a temporary that might be one, where the operation's result is there to be awaited.
template <class Argument, class Token>
constexpr void refuse_endangered_lambda() {
  static_assert(
      !awaits<std::decay_t<Token>> || !is_lambda_that_gcc12_would_break<Argument>(),
      "GCC 12 would destroy this lambda's captures twice inside a co_await. Give it a name "
      "first, and pass the name; or, to move it, std::bind_front(std::move(name))");
}

}  // namespace ioloop::detail
