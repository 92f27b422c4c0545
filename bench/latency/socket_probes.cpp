// The paths on which an event is one byte, and a lane is a connection.

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <deque>
#include <utility>
#include <vector>

#include "probe.hpp"
#include "sockets.hpp"

namespace bench::latency {
namespace {

constexpr ReadBuffer zeros{};

// False if the socket is full.
bool send_byte(const FileDescriptor& socket) {
  const ssize_t size = ::send(socket.get(), zeros.data(), 1, MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN) {
    ioloop::throw_errno("send");
  }
  return size > 0;
}

class DescriptorProbe final : public Probe {
 public:
  explicit DescriptorProbe(const Stage& shared) : Probe(shared) {
    for (std::size_t lane = 0; lane < shared.settings.connections; ++lane) {
      std::array<int, 2> ends{};
      check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()),
            "socketpair");
      senders_.emplace_back(ends[0]);
      shared.loop.read_from(FileDescriptor(ends[1]), [this, lane](std::size_t size) {
        stage().arrivals.arrive(lane, size);
      });
    }
  }

  bool send(std::uint64_t event) override { return send_byte(senders_[event % senders_.size()]); }

 private:
  std::vector<FileDescriptor> senders_;
};

// The loop echoes, and the generator takes the time.
class TcpProbe final : public Probe {
 public:
  explicit TcpProbe(const Stage& shared) : Probe(shared), clients_(shared.settings.connections) {
    const FileDescriptor listener = open_socket(SOCK_STREAM);
    const sockaddr_in address = loopback_address(bind_to_loopback(listener));
    check(::listen(listener.get(), 1), "listen");
    for (Client& client : clients_) {
      client.socket = connect_to(address);
      replies_.add(client.socket.get(), EPOLLIN, &client);
      FileDescriptor served = accept_from(listener);
      const auto echo = [fd = served.get()](std::size_t size) {
        // The window leaves room for it. Were a byte lost, its event would show as unserved.
        ::send(fd, zeros.data(), size, MSG_NOSIGNAL);
      };
      shared.loop.read_from(std::move(served), echo);
    }
  }

  bool send(std::uint64_t event) override {
    const Client& client = client_of(event);
    return client.lateness.size() < window && send_byte(client.socket);
  }

  void sent(std::uint64_t event, Duration lateness) override {
    client_of(event).lateness.push_back(lateness);
    ++in_flight_;
    looked_ = Clock::now();
  }

  [[nodiscard]] bool expects_replies() const override { return in_flight_ > 0; }

  void collect(Duration patience) override {
    if (in_flight_ == 0) {
      Probe::collect(patience);
      return;
    }
    if (patience > 0s) {
      await_oldest(patience);
    }
    const std::span<const epoll_event> ready = replies_.wait(0);
    const TimePoint now = Clock::now();
    const Duration unwatched = now - std::exchange(looked_, now);
    for (const epoll_event& event : ready) {
      receive(*static_cast<Client*>(event.data.ptr), unwatched);
    }
  }

 private:
  // The bytes that one connection may have in flight.
  static constexpr std::size_t window = 256;

  struct Client {
    FileDescriptor socket;
    // The generator's, for each byte in flight.
    std::deque<Duration> lateness;
  };

  static FileDescriptor connect_to(const sockaddr_in& address) {
    FileDescriptor socket = open_socket(SOCK_STREAM);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    // Closing resets, so that rounds do not use up the ports in TIME_WAIT.
    const linger none{.l_onoff = 1, .l_linger = 0};
    check(::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none), "setsockopt");
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
        errno != EINPROGRESS) {
      ioloop::throw_errno("connecting on loopback");
    }
    return socket;
  }

  static FileDescriptor accept_from(const FileDescriptor& listener) {
    pollfd waiting{.fd = listener.get(), .events = POLLIN, .revents = 0};
    while (::poll(&waiting, 1, 10'000) < 0 && errno == EINTR) {
    }
    FileDescriptor socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC),
                          "accepting on loopback");
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    return socket;
  }

  Client& client_of(std::uint64_t event) { return clients_[event % clients_.size()]; }

  // Epoll's own timeout is in whole milliseconds.
  void await_oldest(Duration patience) {
    while (stage().arrivals.next(oldest_ % clients_.size()) > oldest_) {
      ++oldest_;
    }
    pollfd reply{.fd = client_of(oldest_).socket.get(), .events = POLLIN, .revents = 0};
    const timespec timeout = ioloop::to_timespec(patience);
    ::ppoll(&reply, 1, &timeout, nullptr);
    looked_ = Clock::now();
  }

  // A reply may have been there for all the time that the generator was not looking.
  void receive(Client& client, Duration unwatched) {
    const ssize_t size = ::recv(client.socket.get(), buffer_.data(), client.lateness.size(), 0);
    check(size, "recv");
    const auto lane = static_cast<std::size_t>(&client - clients_.data());
    std::uint64_t event = stage().arrivals.next(lane);
    stage().arrivals.arrive(lane, static_cast<std::uint64_t>(size));
    for (; event < stage().arrivals.next(lane); event += clients_.size()) {
      blame_generator(event, client.lateness.front() + unwatched);
      client.lateness.pop_front();
      --in_flight_;
    }
  }

  std::vector<Client> clients_;
  Epoll replies_;
  std::array<char, window> buffer_{};
  std::uint64_t in_flight_ = 0;
  std::uint64_t oldest_ = 0;
  TimePoint looked_;
};

}  // namespace

std::unique_ptr<Probe> make_descriptor_probe(const Stage& stage) {
  return std::make_unique<DescriptorProbe>(stage);
}

std::unique_ptr<Probe> make_tcp_probe(const Stage& stage) {
  return std::make_unique<TcpProbe>(stage);
}

}  // namespace bench::latency
