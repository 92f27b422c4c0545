#include "client.hpp"

#include <random>
#include <stdexcept>
#include <utility>

#include <ioloop/detail/on_exit.hpp>
#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/locks.hpp>
#include <ioloop/net/tcp_client.hpp>
#include <ioloop/sleep.hpp>

#include "message.hpp"
#include "support/websocket_frames.hpp"
#include "usage.hpp"

namespace soak {
namespace {

namespace ws = test::ws;
using ioloop::net::IOStream;

constexpr std::chrono::minutes patience{1};
constexpr unsigned most_requests = 24;

enum class Framing : std::uint8_t { none, http, websocket };

struct Kind {
  const char* name;
  Service service;
  Framing framing;
  const char* path = "";
};

constexpr auto kinds = std::to_array<Kind>({
    {"TCP by callback", Service::callback, Framing::none},
    {"TCP by coroutine", Service::coroutine, Framing::none},
    {"TLS", Service::tls, Framing::none},
    {"HTTP", Service::http, Framing::http, "/callback"},
    {"HTTPS by coroutine", Service::https, Framing::http, "/task"},
    {"WebSocket", Service::http, Framing::websocket, "/callback"},
    {"WebSocket by coroutine", Service::http, Framing::websocket, "/task"},
});

std::string framed(const Kind& kind, std::string message) {
  if (kind.framing == Framing::http) {
    return std::string("POST ") + kind.path +
           " HTTP/1.1\r\nHost: soak\r\nContent-Length: " + std::to_string(message.size()) +
           "\r\n\r\n" + message;
  }
  if (kind.framing == Framing::websocket) {
    const std::string mask = message.substr(0, 4);
    return ws::frame(ws::binary, std::move(message), mask);
  }
  return message;
}

void require(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw std::runtime_error(otherwise);
  }
}

asio::awaitable<void> read_status(IOStream& stream, std::string_view status) {
  const std::string head = co_await stream.read_until("\r\n\r\n", 1000);
  require(head.starts_with(status), head);
}

asio::awaitable<std::string> read_reply(IOStream& stream, Framing framing) {
  std::string head;
  if (framing == Framing::http) {
    co_await read_status(stream, "HTTP/1.1 200");
  } else if (framing == Framing::websocket) {
    const std::string_view start = co_await stream.fill(2);
    const std::size_t extra = start[1] == 126 ? 2 : 8;
    head = co_await stream.read_bytes(start[1] < 126 ? 2 : 2 + extra);
  }
  const std::string_view input = co_await stream.fill(head_size);
  const std::size_t size = message_size(input);
  require(framing != Framing::websocket || head == ws::server_header(ws::binary, size),
          "a wrong frame header");
  co_return co_await stream.read_bytes(size);
}

class Client {
 public:
  Client(const Settings& settings, Tally& tally, const Ports& ports,
         const ioloop::net::TLSContext& tls)
      : settings_(settings),
        tally_(tally),
        ports_(ports),
        secure_(loop_, {.tls = tls, .server_name = "localhost", .timeout = patience}),
        random_(settings.seed) {}

  void run() {
    const HeapGauge gauge(loop_, settings_, tally_.client_heap);
    for (; running_ < settings_.connections; ++running_) {
      loop_.spawn_callback(keep_one_open(running_));
    }
    loop_.start();
  }

 private:
  asio::awaitable<void> keep_one_open(int place) {
    const Kind& kind = kinds.at(static_cast<std::size_t>(place) % kinds.size());
    co_await ioloop::sleep(loop_, settings_.ramp() / settings_.connections * place);
    while (!tally_.over) {
      try {
        co_await converse(kind);
        continue;
      } catch (const std::exception&) {
        tally_.add_error(std::string("client of ") + kind.name + ": " +
                         ioloop::diagnostics::describe(std::current_exception()));
      }
      co_await ioloop::sleep(loop_, settings_.pause);
    }
    if (--running_ == 0) {
      loop_.stop();
    }
  }

  asio::awaitable<void> converse(const Kind& kind) {
    const bool secure = kind.service == Service::tls || kind.service == Service::https;
    const ioloop::net::TCPClient& connector = secure ? secure_ : plain_;
    const std::uint16_t port = ports_.at(static_cast<std::size_t>(kind.service));
    ioloop::Permit turn = co_await connecting_.scoped();
    IOStream stream = co_await connector.connect("127.0.0.1", port);
    turn.release();
    const auto number = static_cast<std::uint32_t>(++tally_.connections);
    ++tally_.open;
    const ioloop::detail::OnExit closed([this] { --tally_.open; });
    stream.set_deadline(patience);
    if (kind.framing == Framing::websocket) {
      stream.send(
          std::string("GET ") + kind.path +
          " HTTP/1.1\r\nHost: soak\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
          "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n");
      co_await read_status(stream, "HTTP/1.1 101");
    }

    Label label{.connection = number ^ settings_.seed << 20};
    for (const auto requests = 1 + random_() % most_requests;
         label.sequence < requests && !tally_.over;) {
      stream.set_deadline(patience);
      co_await exchange(stream, kind, label);
      co_await ioloop::sleep(loop_, settings_.pause * (random_() % 200) / 100);
    }
    stream.set_deadline(patience);
    co_await leave(stream, kind, label);
  }

  // Now and then, several requests go before the first reply is read.
  asio::awaitable<void> exchange(IOStream& stream, const Kind& kind, Label& next) {
    Label due = next;
    for (int count = random_() % 8 == 0 ? 3 : 1; count > 0; --count, ++next.sequence) {
      std::string request = make_message(next);
      tally_.bytes += std::ssize(request);
      stream.send(framed(kind, std::move(request)));
    }
    for (; due != next; ++due.sequence) {
      const std::string reply = co_await read_reply(stream, kind.framing);
      tally_.wrong_messages += check_message(reply) == due.reply() ? 0 : 1;
      tally_.bytes += std::ssize(reply);
      ++tally_.exchanges;
    }
  }

  // One in four leaves with a reset, somewhere in a request.
  asio::awaitable<void> leave(IOStream& stream, const Kind& kind, Label label) {
    if (random_() % 4 == 0) {
      const std::string request = framed(kind, make_message(label));
      stream.send(request.substr(0, 1 + random_() % request.size()));
      stream.abort(ioloop::net::Unsent::deliver);
      co_return;
    }
    std::string last;
    if (kind.framing == Framing::websocket) {
      stream.send(ws::frame(ws::bye));
      last = ws::server_header(ws::bye, 0);
    }
    stream.shutdown();
    const std::string rest = co_await stream.read_until_close();
    require(rest == last, "the wrong bytes at the end");
  }

  const Settings& settings_;
  Tally& tally_;
  const Ports& ports_;
  ioloop::IOLoop loop_;
  const ioloop::net::TCPClient plain_{loop_, {.timeout = patience}};
  const ioloop::net::TCPClient secure_;
  /// On a slow machine, more handshakes at once would only time out.
  ioloop::Semaphore connecting_{loop_, 64};
  std::minstd_rand random_;
  int running_ = 0;
};

}  // namespace

void run_client(const Settings& settings, Tally& tally, const Ports& ports,
                const ioloop::net::TLSContext& tls) {
  Client(settings, tally, ports, tls).run();
}

}  // namespace soak
