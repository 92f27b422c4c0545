#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <ioloop/locks.hpp>
#include <ioloop/net/http_server.hpp>

#include "support/stream_test.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"

namespace test {

using ioloop::net::Request;
using ioloop::net::Response;

/// The head of an HTTP/1.1 request. `line` is, for example, "GET /".
inline std::string head(const std::string& line, const std::string& headers = "") {
  return line + " HTTP/1.1\r\nHost: h\r\n" + headers + "\r\n";
}

inline std::string post_head(const std::string& path, std::size_t size,
                             const std::string& headers = "") {
  return head("POST " + path, "Content-Length: " + std::to_string(size) + "\r\n" + headers);
}

inline std::string post(const std::string& path, const std::string& body) {
  return post_head(path, body.size()) + body;
}

inline std::string post_chunks(const std::string& path, const std::string& chunks) {
  return head("POST " + path, "Transfer-Encoding: chunked\r\n") + chunks;
}

/// Sends "abc", with the Content-Length that the query gives, if any.
inline Task reply_in_pieces(Request& request, Response& response) {
  if (const auto length = request.query("length")) {
    response.header("Content-Length", *length);
  }
  co_await response.write("ab");
  co_await response.write("");
  response.send("c");
}

inline Task reply_for_ever(Request& /*request*/, Response& response) {
  const std::string piece(1 << 16, 'x');
  while (true) {
    co_await response.write(piece);
  }
}

/// A client that needs no loop, and so outlives one and has no timers.
struct HTTPClient {
  void move_bytes() {
    if (const ssize_t sent = ::send(socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
        sent > 0) {
      unsent.erase(0, static_cast<std::size_t>(sent));
    } else {
      was_reset = was_reset || (sent < 0 && errno == ECONNRESET);
    }
    std::array<char, 1 << 16> buffer;
    while (reads && !ended) {
      const ssize_t got = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      if (got <= 0) {
        ended = got == 0 || errno != EAGAIN;
        was_reset = was_reset || (got < 0 && errno == ECONNRESET);
        return;
      }
      received.append(buffer.data(), static_cast<std::size_t>(got));
    }
  }

  void half_close() const { ::shutdown(socket.get(), SHUT_WR); }

  void abort() {
    const linger none{1, 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
    socket = {};
  }

  ioloop::FileDescriptor socket;
  std::string unsent{};
  std::string received{};
  bool reads = true;
  bool ended = false;
  bool was_reset = false;
};

/// A server on a manual clock, with a few routes. A test may add more until it first connects.
class HTTPTest : public LoopTest {
 protected:
  HTTPTest() {
    router.get("/", [](Request&, Response& response) { response.send("hello"); });
    router.post("/echo",
                [](Request& request, Response& response) { response.send(request.body()); });
    router.post("/task", [](Request& request, Response& response) -> Task {
      co_await ioloop::sleep(ioloop::Duration::zero());
      response.send(request.body());
    });
    router.post("/gather", gather, {.stream_body = true});
    router.get("/gated", [this](Request&, Response& response) -> Task {
      trace.emplace_back("waiting");
      co_await gate.wait();
      response.send("late");
    });
  }

  ~HTTPTest() override {
    server.reset();
    settle();
    EXPECT_EQ(log.lines->all().size(), expected_reports)
        << testing::PrintToString(log.lines->all());
  }

  static Task gather(Request& request, Response& response) {
    std::string body;
    while (true) {
      const std::string_view piece = co_await request.read_body();
      if (piece.empty()) {
        break;
      }
      body += piece;
    }
    response.send(body);
  }

  /// Over TCP.
  HTTPClient& connect(const std::string& first = "") {
    start();
    return adopt(connect_to(port_), first);
  }

  /// Over a Unix socket, which delivers at once: `settle` then leaves nothing on its way.
  HTTPClient& connect_directly(const std::string& first = "") {
    start();
    ioloop::FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    if (socket.get() < 0) {
      throw std::system_error(errno, std::system_category(), "socket");
    }
    sockaddr_un address{AF_UNIX, {}};
    name_.copy(address.sun_path, name_.size());
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<sockaddr*>(&address),
                        static_cast<socklen_t>(sizeof address.sun_family + name_.size())),
              0);
    return adopt(std::move(socket), first);
  }

  void send(HTTPClient& client, std::string_view text) {
    client.unsent += text;
    settle();
  }

  void settle() {
    for (int round = 0; round < 3; ++round) {
      clients_.remove_if([](const HTTPClient& client) { return client.socket.get() < 0; });
      for (HTTPClient& client : clients_) {
        client.move_bytes();
      }
      clock.run_for(ioloop::Duration::zero());
    }
  }

  void pass(ioloop::Duration time) {
    clock.run_for(time);
    settle();
  }

  void run_until(const std::function<bool()>& condition) {
    const ioloop::TimePoint limit = ioloop::Clock::now() + patience;
    while (!condition()) {
      if (ioloop::Clock::now() > limit) {
        throw std::runtime_error("the condition did not come true");
      }
      settle();
      std::this_thread::yield();
    }
  }

  /// All that the client gets until the server closes, without Date headers.
  std::string rest(HTTPClient& client) {
    client.reads = true;
    run_until([&] { return client.ended; });
    std::string text;
    std::size_t from = 0;
    for (std::size_t at = 0; (at = client.received.find("Date: ", from)) != std::string::npos;) {
      text.append(client.received, from, at - from);
      from = client.received.find('\n', at) + 1;
    }
    return text.append(client.received, from);
  }

  /// The same, for a client that sends `text` and half-closes.
  std::string talk(const std::string& text) {
    HTTPClient& client = connect(text);
    run_until([&] { return client.unsent.empty(); });
    client.half_close();
    std::string replies = rest(client);
    client.socket = {};
    return replies;
  }

  /// Replies with a Content-Length, as "200 hello|404|": with the body only for 200.
  static std::string brief(std::string_view replies) {
    std::string text;
    while (replies.starts_with("HTTP/1.1 ")) {
      const std::string top(replies.substr(0, replies.find("\r\n\r\n") + 4));
      const std::size_t at = top.find("Content-Length: ");
      const std::size_t size = at == std::string::npos ? 0 : std::stoul(top.substr(at + 16));
      text += top.substr(9, 3);
      if (text.ends_with("200")) {
        text.append(" ").append(replies.substr(top.size(), size));
      }
      text += '|';
      replies.remove_prefix(std::min(top.size() + size, replies.size()));
    }
    return text.append(replies);
  }

  std::string ask(const std::string& text) { return brief(talk(text)); }

  void await_text(const HTTPClient& client, std::string_view end) {
    run_until([&] { return client.received.ends_with(end); });
  }

  void await_trace(std::size_t size) {
    run_until([&] { return trace.size() >= size; });
  }

  ioloop::ManualClock clock{loop};
  ioloop::Event gate{loop};
  ioloop::net::Router router;
  ioloop::net::HTTPOptions options;
  std::unique_ptr<ioloop::net::HTTPServer> server;
  /// How many lines the loop is to log.
  std::size_t expected_reports = 0;

 private:
  void start() {
    if (port_ == 0) {
      server = std::make_unique<ioloop::net::HTTPServer>(loop, std::move(router), options);
      port_ = server->listen(0);
      name_ = '\0' + ("ioloop-http-" + std::to_string(::getpid()) + "-" + std::to_string(port_));
      server->add_socket(ioloop::net::bind_unix_socket(name_));
    }
  }

  HTTPClient& adopt(ioloop::FileDescriptor socket, const std::string& first) {
    ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    HTTPClient& client = clients_.emplace_back(HTTPClient{std::move(socket)});
    send(client, first);
    return client;
  }

  std::uint16_t port_ = 0;
  std::string name_;
  std::list<HTTPClient> clients_;
};

}  // namespace test
