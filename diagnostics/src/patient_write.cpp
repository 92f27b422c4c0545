// A descriptor's flags are the program's too, so it cannot be made non-blocking. Nor is `poll`
// enough: another process may take the room, and a terminal does not say how much it has.

#include "patient_write.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <exception>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include <climits>

#include <ioloop/diagnostics/clock.hpp>
#include <ioloop/diagnostics/file_descriptor.hpp>

#include "no_cancellation.hpp"
#include "service_thread.hpp"

namespace ioloop::diagnostics {
namespace {

// As much as a pipe takes in one piece or not at all, in whole lines if possible.
std::string_view first_piece(std::string_view text) noexcept {
  const std::string_view most = text.substr(0, PIPE_BUF);
  const std::size_t end = most.rfind('\n');
  return end == std::string_view::npos ? most : most.substr(0, end + 1);
}

// The same pipe or terminal, with flags of its own. Empty without /proc, or after a change of user.
FileDescriptor open_without_blocking(int fd) {
  // Opening the master side of a terminal makes a new one.
  if (int number = 0; ::ioctl(fd, TIOCGPTN, &number) == 0) {
    return {};
  }
  const std::string path = "/proc/thread-self/fd/" + std::to_string(fd);
  return FileDescriptor(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

// The last resort. A write that outlasts our patience counts as done, since it will be if the log
// ever moves, and until then no other is begun.
ssize_t write_on_a_thread(int fd, std::string_view piece) {
  static constinit std::atomic<pid_t> busy_process{0};
  if (busy_process.exchange(::getpid()) == ::getpid()) {
    errno = EAGAIN;
    return -1;
  }
  try {
    const auto outcome = std::make_shared<std::atomic<ssize_t>>(std::ssize(piece));
    std::packaged_task<void()> write([fd, text = std::string(piece), outcome] {
      const ssize_t size = ::write(fd, text.data(), text.size());
      *outcome = size < 0 ? -errno : size;
      busy_process = 0;
    });
    ServiceThread("ioloop-write", std::move(write)).join_by(Clock::now() + WriteManners{}.patience);
    const ssize_t result = *outcome;
    errno = result < 0 ? static_cast<int>(-result) : 0;
    return result < 0 ? -1 : result;
  } catch (const std::exception&) {
    busy_process = 0;
    throw;
  }
}

bool is_half_full(int pipe) noexcept {
  int unread = 0;
  return ::ioctl(pipe, FIONREAD, &unread) == 0 && unread > ::fcntl(pipe, F_GETPIPE_SZ) / 2;
}

// Fails with EAGAIN rather than block. `poll` has just seen room.
ssize_t write_some(int fd, mode_t mode, std::string_view text, WriteManners manners) {
  const std::string_view piece = first_piece(text);
  if (S_ISSOCK(mode)) {
    return ::send(fd, piece.data(), piece.size(), MSG_DONTWAIT);
  }
  if (S_ISFIFO(mode)) {
    const bool crowded = is_half_full(fd);
    if (crowded && manners.leave_half_of_a_pipe) {
      errno = EAGAIN;
      return -1;
    }
    // An access log cannot afford more for each line, and others will hardly fill so much first.
    if (!crowded && !manners.leave_half_of_a_pipe) {
      return ::write(fd, piece.data(), piece.size());
    }
  } else if (!S_ISCHR(mode) || ::isatty(fd) == 0) {
    return ::write(fd, text.data(), text.size());
  }
  if ((::fcntl(fd, F_GETFL) & O_NONBLOCK) != 0) {
    return ::write(fd, piece.data(), piece.size());
  }
  const FileDescriptor own = open_without_blocking(fd);
  return own ? ::write(own.get(), piece.data(), piece.size()) : write_on_a_thread(fd, piece);
}

// Also true if a write would fail at once.
bool await_room(int fd, TimePoint deadline) noexcept {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd room{.fd = fd, .events = POLLOUT, .revents = 0};
  const int ready = ::poll(&room, 1, static_cast<int>(std::max<long>(left.count(), 0)));
  // With RLIMIT_NOFILE at zero the call itself is refused, and the write has to find out.
  if (ready == 0 || (ready < 0 && errno == EINTR)) {
    errno = EAGAIN;
    return false;
  }
  return true;
}

}  // namespace

std::size_t write_whole(int fd, std::string_view text, WriteManners manners) noexcept {
  struct stat status{};
  if (text.empty() || ::fstat(fd, &status) != 0) {
    return 0;
  }
  const NoCancellation no_cancellation;
  std::size_t done = 0;
  try {
    for (TimePoint deadline = Clock::now() + manners.patience; done < text.size();) {
      const ssize_t size = S_ISREG(status.st_mode) || await_room(fd, deadline)
                               ? write_some(fd, status.st_mode, text.substr(done), manners)
                               : -1;
      if (size > 0) {
        done += static_cast<std::size_t>(size);
        deadline = Clock::now() + manners.patience;
      } else if (size < 0 && errno != EINTR && errno != EAGAIN) {
        break;
      } else if (Clock::now() >= deadline) {
        errno = EAGAIN;
        break;
      } else {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    }
  } catch (const std::exception&) {
    errno = ENOMEM;  // Or out of threads.
  }
  return done;
}

}  // namespace ioloop::diagnostics
