#include <new>
#include <string>

#include <asio/error.hpp>
#include <asio/experimental/channel_error.hpp>
#include <asio/multiple_exceptions.hpp>

#include <ioloop/error.hpp>

namespace ioloop {
namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ioloop"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<Error>(value)) {
      case Error::wrong_thread:
        return "the operation was not started on its IOLoop's thread";
      case Error::queue_closed:
        return "the queue is closed";
      case Error::executor_full:
        return "too many jobs are waiting for the executor";
    }
    return "unknown error";
  }
};

// What `member` gives if `error` is an `Exception`, and otherwise a default value.
template <class Exception, class Result>
std::decay_t<Result> inspect(const std::exception_ptr& error, Result (Exception::*member)() const) {
  try {
    if (error) {
      std::rethrow_exception(error);
    }
    return {};
  } catch (const Exception& exception) {
    return (exception.*member)();
  } catch (...) {
    return {};
  }
}

}  // namespace

std::error_code make_error_code(Error error) noexcept {
  static const Category category;
  return {static_cast<int>(error), category};
}

bool is_cancellation(const std::exception_ptr& error) noexcept {
  const std::error_code code = detail::code_of(error);
  return code == asio::error::operation_aborted ||
         code == asio::experimental::error::channel_cancelled;
}

bool detail::merely_unwound(const std::exception_ptr& error) noexcept {
  const std::exception_ptr first = first_of_several(error);
  return first != error ? merely_unwound(first) : is_cancellation(error);
}

std::exception_ptr detail::first_of_several(const std::exception_ptr& error) noexcept {
  const std::exception_ptr first =
      inspect<asio::multiple_exceptions>(error, &asio::multiple_exceptions::first_exception);
  return first ? first : error;
}

std::exception_ptr detail::to_exception(std::error_code error) try {
  return error ? std::make_exception_ptr(std::system_error(error)) : nullptr;
} catch (const std::bad_alloc&) {
  return std::current_exception();  // There is no memory for the message.
}

std::error_code detail::code_of(const std::exception_ptr& error) noexcept {
  return inspect<std::system_error>(error, &std::system_error::code);
}

}  // namespace ioloop
