#include <string>

#include <asio/error.hpp>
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

}  // namespace

std::error_code make_error_code(Error error) noexcept {
  static const Category category;
  return {static_cast<int>(error), category};
}

bool is_cancellation(const std::exception_ptr& error) noexcept {
  return detail::code_of(error) == asio::error::operation_aborted;
}

std::exception_ptr detail::to_exception(std::error_code error) {
  return error ? std::make_exception_ptr(std::system_error(error)) : nullptr;
}

std::error_code detail::code_of(const std::exception_ptr& error) noexcept {
  if (!error) {
    return {};
  }
  try {
    std::rethrow_exception(error);
  } catch (const std::system_error& failure) {
    return failure.code();
  } catch (const asio::multiple_exceptions& several) {  // From the awaitable operators.
    return code_of(several.first_exception());
  } catch (...) {
    return {};
  }
}

}  // namespace ioloop
