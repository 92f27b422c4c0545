#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include <ioloop/net/error.hpp>
#include <ioloop/net/sockets.hpp>

#include "support/private_network.hpp"

namespace sockets_test {
namespace {

using namespace std::string_literals;
using ioloop::FileDescriptor;
using ioloop::net::bind_sockets;
using ioloop::net::bind_unix_socket;
using ioloop::net::inherited_sockets;
using ioloop::net::local_name;
using ioloop::net::local_port;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

auto refused(std::error_code code, const std::string& text) {
  return testing::Throws<std::system_error>(
      testing::AllOf(testing::Property(&std::system_error::code, code),
                     testing::Property(&std::system_error::what, HasSubstr(text))));
}

int option(const FileDescriptor& socket, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  EXPECT_EQ(::getsockopt(socket.get(), level, name, &value, &size), 0);
  return value;
}

void expect_ready_for_a_loop(const FileDescriptor& socket) {
  EXPECT_EQ(option(socket, SOL_SOCKET, SO_ACCEPTCONN), 1);
  EXPECT_NE(::fcntl(socket.get(), F_GETFL) & O_NONBLOCK, 0);
  EXPECT_NE(::fcntl(socket.get(), F_GETFD) & FD_CLOEXEC, 0);
}

std::vector<std::string> names(const std::vector<FileDescriptor>& sockets) {
  std::vector<std::string> result;
  result.reserve(sockets.size());
  for (const FileDescriptor& socket : sockets) {
    result.push_back(local_name(socket.get()));
  }
  return result;
}

TEST(BindSockets, ListensOnLoopbackByDefault) {
  const auto sockets = bind_sockets(0);
  ASSERT_EQ(sockets.size(), 1U);
  EXPECT_THAT(names(sockets),
              ElementsAre("127.0.0.1:" + std::to_string(local_port(sockets[0].get()))));
  expect_ready_for_a_loop(sockets[0]);
  EXPECT_EQ(option(sockets[0], SOL_SOCKET, SO_REUSEADDR), 1);
  EXPECT_EQ(option(sockets[0], SOL_SOCKET, SO_REUSEPORT), 0);
}

TEST(BindSockets, ANamesAddressesShareOnePort) {
  const auto sockets = bind_sockets(0, "localhost");
  for (const FileDescriptor& socket : sockets) {
    EXPECT_EQ(local_port(socket.get()), local_port(sockets[0].get()));
  }
}

TEST(BindSockets, TakesIPv6WithOrWithoutBrackets) {
  if (!test::has_ipv6()) {
    GTEST_SKIP() << "::1 is unusable";
  }
  for (const char* address : {"::1", "[::1]"}) {
    EXPECT_THAT(names(bind_sockets(0, address)), ElementsAre(testing::StartsWith("[::1]:")));
  }
}

TEST(BindSockets, APortIsSharedOnlyOnRequest) {
  const auto first = bind_sockets(0, "127.0.0.1", {.reuse_port = true});
  const std::uint16_t port = local_port(first[0].get());
  EXPECT_EQ(names(bind_sockets(port, "127.0.0.1", {.reuse_port = true})), names(first));
  EXPECT_THAT([&] { return bind_sockets(port); },
              refused(asio::error::address_in_use, "cannot listen on " + names(first)[0]));
}

TEST(BindSockets, NamesAHostThatItCannotFind) {
  EXPECT_THAT([] { return bind_sockets(0, "[127.0.0.1]"); },
              testing::ThrowsMessage<std::system_error>(HasSubstr("\"[127.0.0.1]\"")));
  EXPECT_THAT([] { return bind_sockets(0, "127.0.0.1\0x"s); },
              refused(asio::error::host_not_found, "127.0.0.1@x"));
}

TEST(BindSockets, EveryInterfaceFindsAPortThatIsFreeInBothFamilies) {
  if (!test::has_ipv6()) {
    GTEST_SKIP() << "::1 is unusable";
  }
  test::in_private_network([] {
    // The kernel tries the odd ports of the range's lower half first, from a random place.
    test::tune_private_network("ipv4/ip_local_port_range", "5000 5007");
    const auto taken = bind_sockets(5001, "::1");
    for (int round = 0; round < 50; ++round) {
      const auto sockets = bind_sockets(0, "");
      const std::string port = std::to_string(local_port(sockets[0].get()));
      ASSERT_THAT(names(sockets), ElementsAre("0.0.0.0:" + port, "[::]:" + port));
      EXPECT_EQ(option(sockets[1], IPPROTO_IPV6, IPV6_V6ONLY), 1);
    }
    const long before = test::count_entries("/proc/self/fd");
    EXPECT_THAT([] { return bind_sockets(5001, ""); },
                refused(asio::error::address_in_use, "[::]:5001"));
    EXPECT_EQ(test::count_entries("/proc/self/fd"), before);
  });
}

TEST(BindSockets, FailsIfNoFamilyIsLeft) {
  test::in_private_network([] {
    test::tune_private_network("ipv6/conf/lo/disable_ipv6", "1");
    EXPECT_THAT([] { return bind_sockets(80, "::1"); },
                testing::ThrowsMessage<std::system_error>(HasSubstr("[::1]:80")));
    EXPECT_THAT(names(bind_sockets(80, "localhost")), ElementsAre("127.0.0.1:80"));
  });
}

class UnixSockets : public testing::Test {
 protected:
  UnixSockets() { EXPECT_NE(::mkdtemp(folder.data()), nullptr); }
  ~UnixSockets() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string path() const { return folder + "/socket"; }
  [[nodiscard]] int mode() const {
    return static_cast<int>(std::filesystem::status(path()).permissions());
  }

  std::string folder = testing::TempDir() + "ioloop-XXXXXX";
};

TEST_F(UnixSockets, GetTheirModeWhateverTheUmask) {
  const mode_t before = ::umask(0);
  const FileDescriptor socket = bind_unix_socket(path());
  EXPECT_EQ(mode(), 0600);
  expect_ready_for_a_loop(socket);
  EXPECT_EQ(local_name(socket.get()), path());
  EXPECT_EQ(local_port(socket.get()), 0);

  ::umask(077);
  const FileDescriptor replacement = bind_unix_socket(path(), {.mode = 0666});
  EXPECT_EQ(mode(), 0666);
  EXPECT_EQ(::umask(before), 077U);
}

TEST_F(UnixSockets, GetTheirModeWithNoProcFolder) {
  constexpr int no_chroot = 77;
  const int status = test::run_in_child([&] {
    if (::chroot(folder.c_str()) != 0 || ::chdir("/") != 0) {
      ::_exit(no_chroot);
    }
    ::umask(077);
    EXPECT_TRUE(bind_unix_socket("/socket", {.mode = 0666}));
  });
  if (status == no_chroot) {
    GTEST_SKIP() << "chroot is not allowed";
  }
  ASSERT_EQ(status, 0);
  EXPECT_EQ(mode(), 0666);
}

TEST_F(UnixSockets, ReplaceNoOtherKindOfFile) {
  std::ofstream(path()) << "precious";
  EXPECT_THAT([&] { return bind_unix_socket(path()); },
              refused(ioloop::net::detail::system_code(EEXIST), "not a socket"));
  EXPECT_EQ(std::filesystem::file_size(path()), 8U);
}

TEST_F(UnixSockets, RefuseABadPathByName) {
  const std::string longest = path() + std::string(107 - path().size(), 'x');
  EXPECT_EQ(local_name(bind_unix_socket(longest).get()), longest);
  EXPECT_THAT([&] { return bind_unix_socket(longest + "x"); },
              refused(asio::error::name_too_long, "at most 107 bytes"));
  EXPECT_THAT([] { return bind_unix_socket(""); }, refused(asio::error::invalid_argument, "\"\""));
  EXPECT_THAT([&] { return bind_unix_socket(path() + "\0x"s); },
              refused(asio::error::invalid_argument, path()));
  EXPECT_THAT([&] { return bind_unix_socket(path() + "/below"); },
              refused(ioloop::net::detail::system_code(ENOENT), path() + "/below"));
}

TEST_F(UnixSockets, MayBeAbstract) {
  const FileDescriptor socket = bind_unix_socket('\0' + path());
  EXPECT_EQ(local_name(socket.get()), '@' + path());
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  EXPECT_THAT([&] { return bind_unix_socket('\0' + path()); },
              refused(asio::error::address_in_use, '@' + path()));
}

void pass_sockets(pid_t process, const char* count) {
  ::setenv("LISTEN_PID", std::to_string(process).c_str(), 1);
  ::setenv("LISTEN_FDS", count, 1);
}

TEST(InheritedSockets, AreTakenOnceAndMadeReady) {
  EXPECT_EQ(test::run_in_child([] {
              const int listener = bind_sockets(0)[0].release();
              ::dup2(listener, 3);
              ::fcntl(3, F_SETFL, 0);
              ::fcntl(3, F_SETFD, 0);
              pass_sockets(::getpid(), "1");
              const auto sockets = inherited_sockets();
              ASSERT_THAT(names(sockets), ElementsAre(local_name(listener)));
              expect_ready_for_a_loop(sockets[0]);
              EXPECT_EQ(std::getenv("LISTEN_FDS"), nullptr);
              EXPECT_THAT(inherited_sockets(), IsEmpty());
            }),
            0);
}

TEST(InheritedSockets, IgnoreWhatIsNotMeantForThisProcess) {
  pass_sockets(::getppid(), "1");
  EXPECT_THAT(inherited_sockets(), IsEmpty());
  for (const char* count : {"", "-1", "1x", "99999999999"}) {
    pass_sockets(::getpid(), count);
    EXPECT_THAT(inherited_sockets(), IsEmpty()) << count;
  }
}

TEST(InheritedSockets, AWrongCountClosesNothing) {
  EXPECT_EQ(test::run_in_child([] {
              ::dup2(bind_sockets(0)[0].release(), 3);
              ::close(4);
              pass_sockets(::getpid(), "2");
              EXPECT_THAT(inherited_sockets, refused(asio::error::bad_descriptor, "descriptor 4"));
              EXPECT_NE(local_port(3), 0);
            }),
            0);
}

}  // namespace
}  // namespace sockets_test
