#include "child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "cpus.hpp"
#include "sockets.hpp"

namespace bench {
namespace {

void check_whole(ssize_t transferred) {
  if (transferred != sizeof(std::uint64_t)) {
    throw std::runtime_error("a child process has ended");
  }
}

}  // namespace

void Channel::send(std::uint64_t number) const {
  check_whole(::send(fd(), &number, sizeof number, MSG_NOSIGNAL));
}

std::uint64_t Channel::receive() const {
  std::uint64_t number = 0;
  check_whole(::recv(fd(), &number, sizeof number, MSG_WAITALL));
  return number;
}

void Channel::await(const std::string& text) const {
  std::string heard;
  std::array<char, 1024> buffer{};
  while (heard.find(text) == std::string::npos) {
    const ssize_t size = ::recv(fd(), buffer.data(), buffer.size(), 0);
    if (size <= 0) {
      throw std::runtime_error(heard.append("a child process never said: ").append(text));
    }
    heard.append(buffer.data(), static_cast<std::size_t>(size));
  }
}

void pin_to(Core core) {
  // Read before the first pinning narrows it. Children inherit the list.
  static const std::vector<std::size_t> cores = allowed_cpus();
  if (cores.size() < 2) {
    throw std::runtime_error("two cores are needed, one for the server and one for its load");
  }
  confine_to({cores[static_cast<std::size_t>(core)]});
}

Child::Child(const std::string& name, Core core, const std::function<void(const Channel&)>& body) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  channel_ = Channel(FileDescriptor(ends[0]));
  const Channel to_parent{FileDescriptor(ends[1])};
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  check(pid_, "fork");
  if (pid_ > 0) {
    return;
  }
  try {
    check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    if (::getppid() == parent) {
      pin_to(core);
      body(to_parent);
    }
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
  }
  ::_exit(1);
}

Child::~Child() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

}  // namespace bench
