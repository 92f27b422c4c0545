#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <ioloop/diagnostics/file_descriptor.hpp>

namespace ioloop {

FileDescriptor::FileDescriptor(int result, const char* call) : fd_(result) {
  if (result < 0) {
    throw_errno(call);
  }
}

void FileDescriptor::reset(int fd) noexcept {
  if (fd_ >= 0) {
    // The C library's close is a cancellation point, and a destructor cannot unwind.
    ::syscall(SYS_close, fd_);
  }
  fd_ = fd;
}

void throw_errno(const char* what) { throw std::system_error(errno, std::system_category(), what); }

}  // namespace ioloop
