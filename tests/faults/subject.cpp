// A server with one service of each kind, for the tests to mistreat.

#include <chrono>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include <ioloop/net/http_server.hpp>
#include <ioloop/net/relay.hpp>
#include <ioloop/net/tcp_client.hpp>
#include <ioloop/net/websocket.hpp>
#include <ioloop/sleep.hpp>

#include "failing_calls.hpp"
#include "server_program.hpp"

using namespace std::chrono_literals;
namespace net = ioloop::net;

namespace {

using Task = asio::awaitable<void>;

void echo_bytes(net::IOStream accepted) {
  serve(std::move(accepted), [](net::IOStream& stream) {
    stream.send(stream.peek());
    stream.consume(stream.peek().size());
  });
}

// A peer cannot tell a limit from a lack of memory, so the tests look for this.
void tell_of_limit(std::string_view reason) { std::cerr << "limit: " << reason << '\n'; }

Task echo_lines(net::IOStream stream) {
  try {
    while (true) {
      const std::string line = co_await stream.read_until("\n");
      co_await stream.write(line);
    }
  } catch (const std::system_error& error) {
    if (error.code() == net::Error::read_limit) {
      tell_of_limit(error.code().message());
    }
    throw;
  }
}

// It sends what it is sent, over and over, and never waits.
void flood_bytes(net::IOStream accepted) {
  serve(std::move(accepted), [](net::IOStream& stream) {
    try {
      while (!stream.closed()) {
        stream.send(stream.peek());
      }
    } catch (const std::system_error& error) {
      tell_of_limit(error.code().message());
      stream.abort();
    }
  });
}

Task relay_to(std::uint16_t port, net::IOStream client) {
  const net::TCPClient connector(client.loop());
  net::IOStream server = co_await connector.connect("127.0.0.1", port);
  co_await net::relay(std::move(client), std::move(server));
}

void echo_body(net::Request& request, net::Response& response) { response.send(request.body()); }

Task echo_pieces(net::Request& request, net::Response& response) {
  for (std::string_view piece; !(piece = co_await request.read_body()).empty();) {
    co_await response.write(piece);
  }
}

Task reply_for_ever(net::Request& /*request*/, net::Response& response) {
  const std::string piece(64 << 10, 'x');
  while (true) {
    co_await response.write(piece);
  }
}

Task reply_after_timer(net::Request& request, net::Response& response) {
  co_await response.write("set ");
  co_await ioloop::sleep(request.loop(), 50ms);
  response.send("fired");
}

Task go_on_after_reply(net::Request& request, net::Response& response) {
  response.send();
  co_await ioloop::sleep(request.loop(), 1h);
}

Task await_disconnect(net::Request& /*request*/, net::Response& response) {
  co_await response.write("waiting");
  co_await response.wait_disconnected();
}

Task echo_messages(net::WebSocket socket) {
  while (const std::optional<net::WebSocketMessage> message = co_await socket.receive()) {
    co_await socket.write(message->data, message->type);
  }
}

Task never_receive(net::WebSocket socket) { co_await socket.wait_closed(); }

// Whatever it is sent, it sends a message as large, and never waits.
Task flood_messages(net::WebSocket socket) {
  const std::optional<net::WebSocketMessage> message = co_await socket.receive();
  while (message && socket.is_open()) {
    socket.send(message->data, message->type);
  }
  tell_of_limit(socket.close_status().reason);
}

void stall(Controls& controls, bool asleep) {
  for (controls.stalled = 1; controls.stalled != 0;) {
    if (asleep) {
      std::this_thread::sleep_for(20ms);
    }
  }
}

net::Router routes(Controls& controls, const net::WebSocketOptions& options, const long& signals) {
  net::Router router;
  router.post("/echo", echo_body);
  router.post("/pieces", echo_pieces, {.stream_body = true});
  router.get("/endless", reply_for_ever);
  router.get("/timer", reply_after_timer);
  router.get("/linger", go_on_after_reply);
  router.get("/wait", await_disconnect);
  const auto get_text = [&](std::string_view path,
                            const std::function<std::string(net::Request&)>& text) {
    router.get(path, [text](net::Request& request, net::Response& response) {
      response.send(text(request));
    });
  };
  get_text("/signals", [&](net::Request& /*request*/) { return std::to_string(signals); });
  get_text("/stalls", [](net::Request& request) {
    return std::to_string(request.loop().stall_history()->totals().count);
  });
  get_text("/throw", [](net::Request& /*request*/) -> std::string {
    throw std::runtime_error("thrown on request");
  });
  get_text("/stall/{how}", [&](net::Request& request) {
    stall(controls, request.param("how") == "asleep");
    return "resumed";
  });

  router.get("/ws", [options](net::Request& request, net::Response& response) {
    const auto echo = [](net::WebSocketHandler& socket, std::string_view data,
                         net::MessageType type) { socket.send(data, type); };
    net::accept_websocket(request, response, echo, options);
  });
  const auto get_socket = [&](std::string_view path, Task (*task)(net::WebSocket)) {
    router.get(path, [options, task](net::Request& request, net::Response& response) {
      return task(net::accept_websocket(request, response, options));
    });
  };
  get_socket("/ws/task", echo_messages);
  get_socket("/ws/deaf", never_receive);
  get_socket("/ws/flood", flood_messages);
  return router;
}

void shorten(const std::string& name, net::HTTPOptions& http, net::WebSocketOptions& websocket) {
  net::StreamOptions& stream = http.server.stream;
  const std::map<std::string, ioloop::Delay*> timeouts{{"handshake", &stream.handshake_timeout},
                                                       {"write", &stream.write_timeout},
                                                       {"close", &stream.close_timeout},
                                                       {"idle", &http.idle_timeout},
                                                       {"head", &http.head_timeout},
                                                       {"body", &http.body_timeout},
                                                       {"message", &websocket.message_timeout}};
  *timeouts.at(name) = 200ms;
}

}  // namespace

int main(int argc, char** argv) {
  ServerProgram program("A server for tests to mistreat.", 0, {.tls = true, .workers = true});
  std::string control_file;
  std::vector<std::string> shortened;
  std::string max_connections;
  bool unwatched = false;
  program.flag("--unwatched", unwatched, "Turn the watchdog off");
  program.option("--controls", control_file, "A file of the words in failing_calls.hpp", true);
  program.option("--max-connections", max_connections, "For each service");
  program.option("--short", shortened, "A timeout that is to be 200 ms");

  return program.main(argc, argv, [&](ioloop::IOLoop& loop) {
    if (unwatched) {
      loop.set_blocking_log_threshold(0ms);
    }
    net::HTTPOptions options{.server = {.tls = program.tls()}};
    if (!max_connections.empty()) {
      options.server.max_connections = std::stoul(max_connections);
    }
    net::WebSocketOptions websocket;
    for (const std::string& name : shortened) {
      shorten(name, options, websocket);
    }
    long signals = 0;
    for (const int signo : {SIGUSR1, SIGCHLD, SIGRTMIN}) {
      loop.add_signal_handler(signo, [&signals](int /*signo*/) { ++signals; });
    }

    net::TCPServer bytes(loop, echo_bytes, options.server);
    net::TCPServer lines(loop, echo_lines, options.server);
    net::TCPServer flood(loop, flood_bytes, options.server);
    net::TCPServer upstream(loop, echo_bytes);
    const auto pass_on = [port = upstream.listen(0)](net::IOStream client) {
      return relay_to(port, std::move(client));
    };
    net::TCPServer relay(loop, pass_on, options.server);
    std::cout << "ports " << bytes.listen(0) << ' ' << lines.listen(0) << ' ' << relay.listen(0)
              << ' ' << flood.listen(0) << '\n'
              << std::flush;
    net::HTTPServer http(loop, routes(obey_controls(control_file), websocket, signals), options);
    program.run(loop, http);
  });
}
