// A WebSocket server, driven with raw frames.

#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ioloop/net/http_server.hpp>
#include <ioloop/net/websocket.hpp>

#include "support/stream_test.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"
#include "support/websocket_frames.hpp"

namespace test::ws {

namespace net = ioloop::net;
using Strings = std::vector<std::string>;
using Received = Pending<std::optional<net::WebSocketMessage>>;

inline std::string repeat(const std::string& piece, std::size_t count) {
  std::string all;
  while (count-- > 0) {
    all += piece;
  }
  return all;
}

/// Notes each call, and echoes.
class Echo final : public net::WebSocketHandler {
 public:
  Strings calls;
  std::function<void()> hook;

 private:
  void note(std::string call) {
    calls.push_back(std::move(call));
    if (hook) {
      hook();
    }
  }
  void on_open() override { note("open"); }
  void on_message(std::string_view data, net::MessageType type) override {
    send(data, type);
    note(std::string(data.substr(0, 10)));
  }
  void on_pong(std::string_view data) override { note("pong " + std::string(data)); }
  void on_writable() override { note("writable"); }
  void on_close(const net::CloseStatus& status) override {
    note(std::to_string(status.code) + status.reason + (status.clean ? " clean" : ""));
  }
};

inline const std::string upgrade = "Upgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n";
inline const std::string version = "Sec-WebSocket-Version: 13\r\n";
inline const std::string nonce = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";
inline const std::string handshake = upgrade + version + nonce;

/// A server with a route for each interface, and clients that send raw frames.
/// The loop's time moves only when a test moves it.
class WebSocketTest : public LoopTest {
 protected:
  struct Client {
    ioloop::FileDescriptor fd;
    std::string input{};
    std::string head{};
    /// What the server made for it, at /calls or /handle.
    std::shared_ptr<Echo> echo{};
    net::WebSocket socket{};
  };

  net::Router routes() {
    net::Router router;
    router.get("/calls", [this](net::Request& request, net::Response& response) {
      accept_websocket(request, response, next_echo, options);
    });
    router.get("/lambda", [](net::Request& request, net::Response& response) {
      accept_websocket(request, response,
                       [](net::WebSocketHandler& socket, std::string_view data,
                          net::MessageType type) { socket.send(data, type); });
    });
    router.get("/handle", [this](net::Request& request, net::Response& response) {
      next_socket = accept_websocket(request, response, options);
    });
    router.get("/task", [this](net::Request& request, net::Response& response) -> Task {
      net::WebSocket socket = accept_websocket(request, response, options);
      const std::shared_ptr<int> running = task_token;
      co_await task(socket);
    });
    return router;
  }

  void until(const std::function<bool()>& condition) {
    const ioloop::TimePoint limit = ioloop::Clock::now() + patience;
    while (!condition()) {
      if (ioloop::Clock::now() > limit) {
        throw std::runtime_error("the condition did not come true");
      }
      settle();
    }
  }

  void settle() { clock.run_for(ioloop::Duration::zero()); }

  Client ask(const std::string& path, const std::string& headers, const std::string& after = {},
             const std::string& host = "example.com") {
    Client client{connect_to(port)};
    const int on = 1;  // Or the kernel would join again what a test has split.
    ::setsockopt(client.fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    client.echo = next_echo;
    put(client, "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\n" + headers + "\r\n" + after);
    until([&] { return !pull(client) || client.input.find("\r\n\r\n") != std::string::npos; });
    client.head = take(client, client.input.find("\r\n\r\n") + 4);
    client.socket = std::move(next_socket);
    next_echo = std::make_shared<Echo>();
    return client;
  }

  Client open(const std::string& path = "/calls") { return ask(path, handshake); }

  /// How much the kernel took.
  static std::size_t offer(const Client& client, std::string_view bytes) {
    const auto sent =
        ::send(client.fd.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    return sent > 0 ? static_cast<std::size_t>(sent) : 0;
  }

  void put(const Client& client, std::string_view bytes) {
    until([&] {
      bytes.remove_prefix(offer(client, bytes));
      return bytes.empty();
    });
    settle();
  }

  /// False at the end of the input.
  static bool pull(Client& client) {
    std::array<char, 65536> room;
    const auto got = ::recv(client.fd.get(), room.data(), room.size(), MSG_DONTWAIT);
    client.input.append(room.data(), got > 0 ? static_cast<std::size_t>(got) : 0);
    return got > 0 || (got < 0 && errno == EAGAIN);
  }

  std::string take(Client& client, std::size_t count) {
    until([&] { return client.input.size() >= count || !pull(client); });
    std::string bytes = client.input.substr(0, count);
    client.input.erase(0, count);
    return bytes;
  }

  std::size_t take_number(Client& client, std::size_t size) {
    std::size_t value = 0;
    for (const char byte : take(client, size)) {
      value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
  }

  /// The next frame from the server, or "end".
  std::string next(Client& client) {
    const std::size_t first = take_number(client, 1);
    std::size_t size = take_number(client, 1);
    if (size >= 126) {
      size = take_number(client, size == 126 ? 2 : 8);
    }
    if (first == bye && size > 0) {
      const std::string code = std::to_string(take_number(client, 2));
      return "close " + code + take(client, size - 2);
    }
    const std::map<std::size_t, std::string> names{{0, "end"},      {text, ""},
                                                   {bye, "close"},  {binary, "binary "},
                                                   {ping, "ping "}, {pong, "pong "}};
    return names.at(first) + take(client, size);
  }

  /// Shows that the server has read all that was put before, and sent nothing meanwhile.
  void sync(Client& client) {
    put(client, frame(ping, "sync"));
    EXPECT_EQ(next(client), "pong sync");
  }

  Strings calls_at_end(const Client& client) {
    until([&] { return client.echo.use_count() == 1; });
    return client.echo->calls;
  }

  std::string receive(Client& client) {
    const Received message;
    client.socket.receive(message());
    until([&] { return message.done(); });
    return message.value() ? message.value()->data : "none";
  }

  ioloop::ManualClock clock{loop};
  net::WebSocketOptions options;
  std::shared_ptr<Echo> next_echo = std::make_shared<Echo>();
  net::WebSocket next_socket;
  std::function<Task(net::WebSocket&)> task = [](net::WebSocket& socket) -> Task {
    while (const auto message = co_await socket.receive()) {
      co_await socket.write(message->data, message->type);
    }
  };
  /// Each task holds a copy while it runs.
  std::shared_ptr<int> task_token = std::make_shared<int>();
  net::HTTPServer server{loop, routes()};
  std::uint16_t port = server.listen(0);
};

}  // namespace test::ws
