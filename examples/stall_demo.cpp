// A small server with two slow requests, and a client that sends both.
// The watchdog names each guilty line while the loop is still stuck on it.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <exception>
#include <future>
#include <iostream>
#include <random>
#include <string>
#include <string_view>
#include <thread>

#include <ioloop/io_loop.hpp>

using namespace std::chrono_literals;
using ioloop::Events;
using ioloop::FileDescriptor;

// The server's work

static std::string hash_password() {
  std::minstd_rand rounds(std::random_device{}());
  rounds.discard(100'000'000);  // Guilty: it stands for a key derivation.
  return std::to_string(rounds());
}

static std::string load_profile() {
  ::usleep(300'000);  // Guilty: it stands for a blocking database call.
  return "a profile";
}

static std::string answer(std::string_view request) {
  if (request == "login") {
    return hash_password();
  }
  if (request == "profile") {
    return load_profile();
  }
  return "pong";
}

// The server. A request and its reply are each one UDP datagram.

static void serve(int socket) {
  std::array<char, 64> request{};
  sockaddr peer{};
  socklen_t peer_size = sizeof peer;
  const ssize_t size = ::recvfrom(socket, request.data(), request.size(), 0, &peer, &peer_size);
  if (size >= 0) {
    const std::string reply = answer({request.data(), static_cast<std::size_t>(size)});
    ::sendto(socket, reply.data(), reply.size(), 0, &peer, peer_size);
  }
}

static sockaddr bind_to_loopback(int socket) {
  sockaddr_in loopback{};
  loopback.sin_family = AF_INET;
  loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  sockaddr bound{};
  socklen_t size = sizeof bound;
  if (::bind(socket, reinterpret_cast<sockaddr*>(&loopback), sizeof loopback) != 0 ||
      ::getsockname(socket, &bound, &size) != 0) {
    ioloop::throw_errno("bind");
  }
  return bound;
}

// The client

static void run_client(const sockaddr& server) {
  const FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket");
  for (const std::string request : {"ping", "login", "profile"}) {
    std::cout << "\nclient: sending '" + request + "'\n" << std::flush;
    std::array<char, 64> reply{};
    if (::sendto(socket.get(), request.data(), request.size(), 0, &server, sizeof server) < 0 ||
        ::recv(socket.get(), reply.data(), reply.size() - 1, 0) < 0) {
      ioloop::throw_errno("the client's request");
    }
    std::this_thread::sleep_for(100ms);  // Keeps the client's lines apart from the log's.
    std::cout << "client: got '" + std::string(reply.data()) + "'\n" << std::flush;
  }
}

int main() try {
  ioloop::IOLoop loop;
  loop.set_blocking_log_threshold(50ms);

  const FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                              "socket");
  const sockaddr address = bind_to_loopback(socket.get());
  loop.add_handler(socket.get(), [](int fd, Events /*ready*/) { serve(fd); }, Events::read);

  std::packaged_task<void(const sockaddr&)> client(run_client);
  const std::jthread client_thread([&] {
    client(address);
    loop.stop();
  });
  loop.start();
  client.get_future().get();
} catch (const std::exception& error) {
  std::cerr << "stall_demo: " << error.what() << '\n';
  return 1;
}
