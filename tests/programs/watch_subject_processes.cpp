// Programs that fork, or change their user, descriptors or libraries.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "watch_subject.hpp"

namespace subject {
namespace {

void leaves_a_zombie() {
  if (::fork() == 0) {
    ::_exit(0);
  }
  siginfo_t child{};
  check(::waitid(P_ALL, 0, &child, WEXITED | WNOWAIT) == 0);
}

void forks() {
  Epoll epoll;
  epoll.wait();
  for (const bool polls : {false, true}) {
    const pid_t child = ::fork();
    if (child == 0) {
      polls ? epoll.stall_once() : compute();
      ::_exit(0);
    }
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
      epoll.wait(10);
    }
    check(status == 0);
  }
}

void daemonises() {
  Epoll().wait();
  check(::daemon(0, 0) == 0);
  ::closefrom(3);
  Epoll().stall_once();
}

// Every low descriptor, standard error included, becomes the file `data`.
void replaces_descriptors(bool before_polling) {
  if (!before_polling) {
    Epoll().wait();
  }
  ::closefrom(STDERR_FILENO);
  const int data = ::open("data", O_WRONLY | O_CREAT, 0600);
  for (int fd = data + 1; fd < 20; ++fd) {
    ::dup2(data, fd);
  }
  std::thread([] { Epoll().stall_once(); }).join();
  for (int fd = data; fd < 20; ++fd) {
    check(::fcntl(fd, F_GETFD) == 0);
  }
  check(::dup(data) == 21 && ::lseek(data, 0, SEEK_END) == 0);
}

void changes_user() {
  check(::getuid() != 0 || ::setuid(65534) == 0);
  Epoll().stall_once();
}

void closes_standard_error() {
  Epoll epoll;
  epoll.wait();
  ::close(STDERR_FILENO);
  epoll.wait(120'000);
}

// A library that is loaded already would be taken for a plugin's own of that name.
void has_no_libraries() {
  Epoll().stall_once();
  for (const char* name : {"libz.so.1", "liblzma.so.5", "libbz2.so.1.0", "libdw.so.1",
                           "libelf.so.1", "libunwind.so.8"}) {
    check(::dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == nullptr);
  }
}

}  // namespace

Programs process_programs() {
  return {
      {"leaves-a-zombie", leaves_a_zombie},
      {"forks", forks},
      {"daemonises", daemonises},
      {"replaces-descriptors-early", [] { replaces_descriptors(true); }},
      {"replaces-descriptors-late", [] { replaces_descriptors(false); }},
      {"changes-user", changes_user},
      {"closes-standard-error", closes_standard_error},
      {"has-no-libraries", has_no_libraries},
  };
}

}  // namespace subject
