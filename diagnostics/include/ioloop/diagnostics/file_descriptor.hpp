#pragma once

#include <utility>

namespace ioloop {

/// Owns a descriptor, and closes it on destruction.
class FileDescriptor {
 public:
  FileDescriptor() = default;

  /// Takes `fd` over. A negative one gives an empty object.
  explicit FileDescriptor(int fd) noexcept : fd_(fd) {}

  /// Takes over what the system call named `call` has just returned.
  /// Throws std::system_error, from errno, if that call failed.
  FileDescriptor(int result, const char* call);

  FileDescriptor(FileDescriptor&& other) noexcept : fd_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~FileDescriptor() { reset(); }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  /// Gives the descriptor up without closing it.
  int release() noexcept { return std::exchange(fd_, -1); }

  /// Closes the descriptor, if there is one, and takes `fd` over.
  void reset(int fd = -1) noexcept;

 private:
  int fd_ = -1;
};

/// Throws std::system_error for errno, with `what` in its message.
[[noreturn]] void throw_errno(const char* what);

}  // namespace ioloop
