#include "process/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <stdexcept>

#include <ioloop/detail/on_exit.hpp>
#include <ioloop/diagnostics/logging.hpp>

#include "process/pipe.hpp"

namespace ioloop::detail {
namespace {

constexpr int first_other_fd = 3;

const char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    throw std::invalid_argument("Subprocess: '" + diagnostics::printable(text) +
                                "' has a null character");
  }
  return text.c_str();
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(c_string(text)));
  }
  pointers.push_back(nullptr);
  return pointers;
}

void check(int error, const std::string& what) {
  if (error != 0) {
    throw std::system_error(error, std::system_category(), diagnostics::printable(what));
  }
}

// Above the standard streams, so that setting up one of those cannot overwrite another's source.
FileDescriptor lifted(int fd) {
  return {::fcntl(fd, F_DUPFD_CLOEXEC, first_other_fd), "Subprocess: a stream's descriptor"};
}

// Programs expect their streams to block, and a pipe from another Subprocess does not. Opening it
// anew leaves the caller's own descriptor as it is.
FileDescriptor blocking_copy(int fd) {
  const int flags = ::fcntl(fd, F_GETFL);
  struct stat status{};
  if (::fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) && (flags & O_NONBLOCK) != 0) {
    const std::string path = "/proc/self/fd/" + std::to_string(fd);
    if (const FileDescriptor copy{
            ::open(path.c_str(), (flags & O_ACCMODE) | O_NONBLOCK | O_CLOEXEC)}) {
      ::fcntl(copy.get(), F_SETFL, 0);
      return lifted(copy.get());
    }
  }
  return lifted(fd);
}

// What the child is to have as `stream`; empty to leave that alone.
FileDescriptor childs_end(int stream, const SubprocessOptions::Stream& choice,
                          FileDescriptor& ours) {
  if (const int* fd = std::get_if<int>(&choice)) {
    return blocking_copy(*fd);
  }
  switch (std::get<Stdio>(choice)) {
    case Stdio::pipe: {
      const Pipe pipe;
      ours = lifted((stream == STDIN_FILENO ? pipe.writer : pipe.reader).get());
      ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
      return lifted((stream == STDIN_FILENO ? pipe.reader : pipe.writer).get());
    }
    case Stdio::null:
      return lifted(FileDescriptor(::open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null").get());
    case Stdio::with_output:
      if (stream != STDERR_FILENO) {
        throw std::invalid_argument("Subprocess: only standard error can be Stdio::with_output");
      }
      break;
    case Stdio::inherit:
      break;
  }
  return {};
}

void reset_signals(posix_spawnattr_t& attributes) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset would leave out the C library's own two, which the child would then ignore.
  std::memset(&signals, 0xff, sizeof signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

}  // namespace

Spawned spawn(const std::vector<std::string>& arguments, const SubprocessOptions& options) {
  if (arguments.empty()) {
    throw std::invalid_argument("Subprocess: there is no program to run");
  }
  const std::vector<char*> argv = c_strings(arguments);
  const std::vector<char*> envp =
      options.environment ? c_strings(*options.environment) : std::vector<char*>();
  const std::string failure =
      "Subprocess: cannot run '" + arguments[0] + "'" +
      (options.directory.empty() ? "" : " in '" + options.directory.string() + "'");

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  const OnExit clean_up([&] {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  });
  reset_signals(attributes);

  Spawned child;
  const std::array choices{options.input, options.output, options.error};
  std::array<FileDescriptor, 3> sources;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const int stream = static_cast<int>(i);
    sources[i] = childs_end(stream, choices[i], child.pipes[i]);
    if (sources[i] || choices[i] == SubprocessOptions::Stream(Stdio::with_output)) {
      const int source = sources[i] ? sources[i].get() : STDOUT_FILENO;
      check(::posix_spawn_file_actions_adddup2(&actions, source, stream), failure);
    }
  }
  check(::posix_spawn_file_actions_addclosefrom_np(&actions, first_other_fd), failure);
  if (!options.directory.empty()) {
    check(::posix_spawn_file_actions_addchdir_np(&actions, c_string(options.directory.native())),
          failure);
  }
  check(::posix_spawnp(&child.pid, argv[0], &actions, &attributes, argv.data(),
                       options.environment ? envp.data() : environ),
        failure);
  return child;
}

}  // namespace ioloop::detail
