#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <span>

#include <ioloop/net/sockets.hpp>

#include "connect/lookup.hpp"
#include "connect/socket_calls.hpp"
#include "stream/descriptors.hpp"

namespace ioloop::net {
namespace {

using detail::Endpoint;
using detail::system_code;
using detail::turn_on;

constexpr int tries_for_a_free_port = 64;
constexpr int first_inherited = 3;

std::error_code listen_on(const Endpoint& endpoint, const BindOptions& options,
                          std::vector<FileDescriptor>& sockets) {
  FileDescriptor socket = detail::open_socket(endpoint.protocol().family(), SOCK_STREAM);
  if (!socket || !turn_on(socket, SOL_SOCKET, SO_REUSEADDR) ||
      (options.reuse_port && !turn_on(socket, SOL_SOCKET, SO_REUSEPORT)) ||
      (endpoint.address().is_v6() && !turn_on(socket, IPPROTO_IPV6, IPV6_V6ONLY)) ||
      !detail::bind_to(socket, endpoint) || ::listen(socket.get(), options.backlog) != 0) {
    return system_code(errno);
  }
  sockets.push_back(std::move(socket));
  return {};
}

/// With no sockets, `error` is why, and `culprit` is where.
struct Listeners {
  std::vector<FileDescriptor> sockets;
  std::error_code error;
  Endpoint culprit;
};

Listeners listen_on_all(std::span<const asio::ip::address> addresses, std::uint16_t port,
                        const BindOptions& options) {
  Listeners result;
  for (const asio::ip::address& address : addresses) {
    result.culprit = {address, port};
    result.error = listen_on(result.culprit, options, result.sockets);
    if (!result.error) {
      port = local_port(result.sockets.back().get());
    } else if (!detail::lacks_family(result.error, address)) {
      result.sockets.clear();
      break;
    }
  }
  return result;
}

[[noreturn]] void refuse_path(std::error_code error, std::string_view path,
                              const std::string& reason = {}) {
  throw std::system_error(error, "cannot listen on " + detail::quoted(path) + reason);
}

void remove_old_socket(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    return;  // If there is more to it than a missing file, bind says so.
  }
  if (!S_ISSOCK(status.st_mode)) {
    refuse_path(system_code(EEXIST), path, ", which is not a socket");
  }
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
    refuse_path(system_code(errno), path);
  }
}

// The C library needs /proc to refuse a link that has taken the socket's place.
bool set_mode(const std::string& path, mode_t mode) {
  const int flags = ::access("/proc/self/fd", F_OK) == 0 ? AT_SYMLINK_NOFOLLOW : 0;
  return ::fchmodat(AT_FDCWD, path.c_str(), mode, flags) == 0;
}

// Linux makes the file with the socket's own mode, less the umask. So it begins no more open than
// `mode`, without a change to the umask, which all threads share.
bool bind_to_file(const FileDescriptor& socket, const detail::UnixAddress& address,
                  const std::string& path, mode_t mode) {
  struct stat status{};
  return ::fchmod(socket.get(), mode) == 0 && detail::bind_to(socket, address) &&
         ::lstat(path.c_str(), &status) == 0 &&
         ((status.st_mode & ALLPERMS) == mode || set_mode(path, mode));
}

/// Clears a variable, and gives the number that it held, or else zero.
int take_number(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int number = 0;
  const bool whole = std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  ::unsetenv(variable);
  return whole ? number : 0;
}

struct LocalAddress {
  explicit LocalAddress(int socket) {
    if (::getsockname(socket, reinterpret_cast<sockaddr*>(&storage), &size) != 0) {
      const std::error_code error = system_code(errno);
      throw std::system_error(error, "getsockname: descriptor " + std::to_string(socket));
    }
  }

  [[nodiscard]] bool is_ip() const {
    return storage.ss_family == AF_INET || storage.ss_family == AF_INET6;
  }

  [[nodiscard]] Endpoint endpoint() const {
    Endpoint result;
    std::memcpy(result.data(), &storage, result.capacity());
    return result;
  }

  [[nodiscard]] std::string_view path() const {
    const std::string_view bytes = std::string_view(reinterpret_cast<const char*>(&storage), size)
                                       .substr(offsetof(sockaddr_un, sun_path));
    return bytes.starts_with('\0') ? bytes : bytes.substr(0, bytes.find('\0'));
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

}  // namespace

std::vector<FileDescriptor> bind_sockets(std::uint16_t port, std::string_view address,
                                         const BindOptions& options) {
  const std::vector<asio::ip::address> addresses = detail::addresses_to_bind(address);
  for (int tries = 1;; ++tries) {
    Listeners result = listen_on_all(addresses, port, options);
    if (!result.sockets.empty()) {
      return std::move(result.sockets);
    }
    // The port that the kernel chose for the first address may be taken on another.
    if (port != 0 || result.error != asio::error::address_in_use ||
        tries == tries_for_a_free_port) {
      throw std::system_error(result.error, "cannot listen on " + detail::name_of(result.culprit));
    }
  }
}

FileDescriptor bind_unix_socket(std::string_view path, const UnixBindOptions& options) {
  detail::UnixAddress address;
  if (const std::error_code error = address.assign(path); error == asio::error::name_too_long) {
    refuse_path(error, path,
                ", as a socket's path has at most " +
                    std::to_string(detail::UnixAddress::longest_path) + " bytes");
  } else if (error) {
    refuse_path(error, path);
  }
  FileDescriptor socket = detail::open_socket(AF_UNIX, SOCK_STREAM);
  if (!socket) {
    refuse_path(system_code(errno), path);
  }
  const std::string file(path);
  const bool abstract = path.starts_with('\0');
  if (!abstract) {
    remove_old_socket(file);
  }
  const bool bound = abstract ? detail::bind_to(socket, address)
                              : bind_to_file(socket, address, file, options.mode);
  if (!bound || ::listen(socket.get(), options.backlog) != 0) {
    refuse_path(system_code(errno), path);
  }
  return socket;
}

std::vector<FileDescriptor> inherited_sockets() {
  const int process = take_number("LISTEN_PID");
  const int count = take_number("LISTEN_FDS");
  ::unsetenv("LISTEN_FDNAMES");
  if (process != ::getpid()) {
    return {};
  }
  // All are checked before any is owned, so that a wrong count closes nothing.
  for (int fd = first_inherited; fd - first_inherited < count; ++fd) {
    detail::prepare_descriptor(fd, "LISTEN_FDS: descriptor");
  }
  std::vector<FileDescriptor> sockets;
  while (std::ssize(sockets) < count) {
    sockets.emplace_back(first_inherited + static_cast<int>(sockets.size()));
  }
  return sockets;
}

std::uint16_t local_port(int socket) {
  const LocalAddress address(socket);
  return address.is_ip() ? address.endpoint().port() : 0;
}

std::string local_name(int socket) {
  const LocalAddress address(socket);
  if (address.storage.ss_family == AF_UNIX) {
    return detail::printable(address.path());
  }
  return address.is_ip() ? detail::name_of(address.endpoint())
                         : "descriptor " + std::to_string(socket);
}

}  // namespace ioloop::net
