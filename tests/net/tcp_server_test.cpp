#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <ioloop/detail/watcher.hpp>
#include <ioloop/locks.hpp>
#include <ioloop/net/protocol.hpp>
#include <ioloop/net/relay.hpp>
#include <ioloop/net/tcp_server.hpp>
#include <ioloop/with_timeout.hpp>

#include "support/soft_limit.hpp"
#include "support/stream_test.hpp"
#include "support/system.hpp"
#include "support/task_test.hpp"
#include "support/watched.hpp"

namespace tcp_server_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::TCPServer;
using test::failure;
using test::IOStream;
using test::Pending;
using test::Task;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::error_code reset = asio::error::connection_reset;

Task echo_lines(IOStream stream) {
  while (true) {
    stream.send(co_await stream.read_until("\n", 100));
  }
}

class Server : public test::NetTest {
 protected:
  bool echoes(IOStream& client) {
    client.send("hi\n");
    return read_bytes(client, 3) == "hi\n";
  }
};

TEST_F(Server, ServesSeveralListenersWithNoDelayAndCloseOnExec) {
  TCPServer server(loop, [](IOStream stream) {
    int on = 0;
    socklen_t size = sizeof on;
    ::getsockopt(stream.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, &size);
    stream.send(std::to_string(on) + std::to_string(::fcntl(stream.native_handle(), F_GETFD)));
  });
  std::vector<ioloop::FileDescriptor> inherited = ioloop::net::bind_sockets(0);
  IOStream early = connect(ioloop::net::local_port(inherited[0].get()));
  server.add_sockets(std::move(inherited));
  const std::uint16_t port = server.listen(0);
  EXPECT_EQ(read_until_close(early), "11");
  for (int i = 0; i < 2; ++i) {
    IOStream client = connect(port);
    EXPECT_EQ(read_until_close(client), "11");
  }
}

TEST_F(Server, ServesAUnixSocket) {
  TCPServer server(loop, [](IOStream stream) { stream.send(stream.peer_name()); });
  const std::string name = '\0' + std::string("ioloop-test-") + std::to_string(::getpid());
  server.add_socket(ioloop::net::bind_unix_socket(name));
  ioloop::FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path, name.size());
  ASSERT_EQ(::connect(socket.get(), reinterpret_cast<sockaddr*>(&address),
                      static_cast<socklen_t>(sizeof address.sun_family + name.size())),
            0);
  IOStream client(loop, std::move(socket));
  EXPECT_EQ(read_until_close(client), "process " + std::to_string(::getpid()));
}

/// Listeners of kinds that a service manager may pass on, and `bind_sockets` does not make.
class ForeignListener : public Server {
 protected:
  /// A plain IPv4 client is to be served as on any other.
  void expect_plain_service(const char* address, int protocol) {
    const asio::ip::tcp::endpoint local(asio::ip::make_address(address), 0);
    ioloop::FileDescriptor listener(::socket(local.protocol().family(), SOCK_STREAM, protocol));
    if (!listener ||
        ::bind(listener.get(), local.data(), static_cast<socklen_t>(local.size())) != 0) {
      GTEST_SKIP() << "this system has no such socket";
    }
    ASSERT_EQ(::listen(listener.get(), 1), 0);
    IOStream client = connect(ioloop::net::local_port(listener.get()));
    TCPServer server(loop, [](IOStream stream) {
      EXPECT_EQ(stream.peer_address().to_string(), "127.0.0.1");
      stream.send(stream.peer_name() + "\n" + test::pattern(1 << 20));
    });
    server.add_socket(std::move(listener));
    EXPECT_EQ(read_until(client, "\n"), ioloop::net::local_name(client.native_handle()) + "\n");
    EXPECT_TRUE(read_until_close(client) == test::pattern(1 << 20));
  }
};

TEST_F(ForeignListener, ForBothFamiliesGivesAnIPv4PeerAsSuch) {
  expect_plain_service("::ffff:127.0.0.1", IPPROTO_TCP);
}

// A peer with no address would pass for one on a Unix socket, which `trusted_proxies` may list.
TEST_F(ForeignListener, ForMultipathTCPKnowsItsPeer) {
  expect_plain_service("127.0.0.1", IPPROTO_MPTCP);
}

TEST_F(Server, RefusesWhatIsNotAListener) {
  TCPServer server(loop, echo_lines);
  EXPECT_THROW(server.add_socket(test::make_tcp_pair().near), std::invalid_argument);
  EXPECT_THROW(server.add_socket(test::make_pipe().near), std::invalid_argument);
  EXPECT_THROW(TCPServer(loop, echo_lines, {.max_connections = 0}), std::invalid_argument);
}

TEST_F(Server, LogsNoRoutineDisconnect) {
  TCPServer server(loop, [](IOStream stream) -> Task {
    if (co_await stream.read_bytes(1) == "t") {
      co_await ioloop::with_timeout(1ms, stream.read_bytes(1));
    }
    co_await echo_lines(std::move(stream));
  });
  const std::uint16_t port = server.listen(0);
  for (const std::string& input : {std::string("t"), std::string(200, 'x'), std::string("-")}) {
    IOStream client = connect(port);
    client.send(input);
    if (input == "-") {
      client.shutdown();
    }
    EXPECT_EQ(read_until_close(client), "");
  }
  IOStream client = connect(port);
  client.send("-");
  EXPECT_TRUE(echoes(client));
  client.abort();
  run_until([&] { return server.connections() == 0; });
  settle();
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(Server, LogsAFailingHandlerAndGoesOn) {
  TCPServer plain(loop, [](const IOStream&) { throw std::runtime_error("plain"); });
  // This end of stream is not the client's.
  TCPServer coroutine(loop, [](IOStream&& stream) -> Task {
    co_await stream.write("so far");
    throw std::system_error(asio::error::eof, "database");
  });
  const std::uint16_t port = plain.listen(0);
  for (int i = 0; i < 2; ++i) {
    IOStream client = connect(port);
    EXPECT_EQ(read_until_close(client), failure(reset));
  }
  IOStream client = connect(coroutine.listen(0));
  EXPECT_EQ(read_bytes(client, 6), "so far");
  EXPECT_EQ(read_bytes(client, 1), failure(reset));
  settle();
  EXPECT_THAT(log.lines->all(),
              ElementsAre(HasSubstr("plain"), HasSubstr("plain"), HasSubstr("database")));
}

TEST_F(Server, StopsFromInsideAHandlerAndKeepsItsConnections) {
  TCPServer server(loop, [&server](IOStream stream) {
    server.stop();
    server.stop();
    return echo_lines(std::move(stream));
  });
  const std::uint16_t port = server.listen(0);
  IOStream client = connect(port);
  EXPECT_TRUE(echoes(client));
  EXPECT_THROW(connect(port), std::system_error);
}

TEST_F(Server, MayBeDestroyedInsideAHandler) {
  std::optional<TCPServer> server;
  server.emplace(loop, [&server, text = std::string(100, 'x')](IOStream stream) {
    stream.send(text);
    server.reset();
    EXPECT_EQ(text, std::string(100, 'x'));
  });
  const std::uint16_t port = server->listen(0);
  IOStream first = connect(port);
  const IOStream second = connect(port);
  EXPECT_EQ(read_until_close(first), std::string(100, 'x'));
}

TEST_F(Server, CancelsItsHandlersWhenDestroyed) {
  ioloop::Event never(loop);
  std::optional<TCPServer> server;
  server.emplace(loop, [&](IOStream stream) -> Task {
    co_await stream.write("hello");
    const auto [error] = co_await never.wait(ioloop::as_tuple(asio::use_awaitable));
    trace.push_back(error.message());
  });
  IOStream client = connect(server->listen(0));
  EXPECT_EQ(read_bytes(client, 5), "hello");
  server.reset();
  EXPECT_EQ(read_until_close(client), "");
  EXPECT_THAT(trace, ElementsAre(test::aborted.message()));
}

TEST_F(Server, OutlivesItsLoop) {
  std::optional<TCPServer> server;
  IOStream client;
  {
    ioloop::IOLoop own;
    server.emplace(own, [&own](IOStream stream) {
      own.stop();
      return echo_lines(std::move(stream));
    });
    client = connect(server->listen(0));
    own.start();
  }
  EXPECT_EQ(read_until_close(client), "");
  EXPECT_THROW(server->stop(), std::logic_error);
}

TEST_F(Server, ResetsConnectionsPastItsLimit) {
  TCPServer server(loop, echo_lines, {.max_connections = 1});
  const std::uint16_t port = server.listen(0);
  IOStream first = connect(port);
  EXPECT_TRUE(echoes(first));
  for (int i = 0; i < 3; ++i) {
    IOStream refused = connect(port);
    EXPECT_EQ(read_bytes(refused, 1), failure(reset));
  }
  EXPECT_THAT(log.lines->all(), ElementsAre(HasSubstr("the limit of 1")));
  first.close();
  run_until([&] { return server.connections() == 0; });
  IOStream later = connect(port);
  EXPECT_TRUE(echoes(later));
}

TEST_F(Server, OutOfDescriptorsServesSleepsAndRecovers) {
  TCPServer server(loop, echo_lines);
  const std::uint16_t port = server.listen(0);
  IOStream served = connect(port);
  EXPECT_TRUE(echoes(served));
  IOStream waiting = connect(port);

  {
    const test::SoftLimit none(RLIMIT_NOFILE, 3);
    EXPECT_TRUE(echoes(served));
    const std::uint64_t calls = ioloop::detail::activity_of(loop).count();
    const ioloop::TimePoint start = loop.time();
    loop.call_later(250ms, stop());
    loop.start();
    EXPECT_LE(ioloop::detail::activity_of(loop).count() - calls,
              static_cast<std::uint64_t>(10 + 2 * (loop.time() - start) / 100ms));
  }

  EXPECT_TRUE(echoes(waiting));
  EXPECT_THAT(log.lines->all(), ElementsAre(HasSubstr("Too many open files")));
}

TEST_F(Server, DrainWaitsForStreamsAndTasksAndTakesTheQueue) {
  ioloop::Event saved(loop);
  TCPServer server(loop, [&](IOStream stream) -> Task {
    stream.send(co_await stream.read_until("\n"));
    stream.close();
    co_await saved.wait();
  });
  const std::uint16_t port = server.listen(0);
  IOStream queued = connect(port);
  const Pending<std::size_t> drained;
  server.drain(1h, drained());
  settle();
  EXPECT_THROW(connect(port), std::system_error);
  EXPECT_TRUE(echoes(queued));
  queued.close();
  run_until([&] { return server.connections() == 0; });
  settle();
  EXPECT_FALSE(drained.done());
  saved.set();
  EXPECT_FALSE(finish(drained));
  EXPECT_EQ(drained.value(), 0U);
}

TEST_F(Server, DrainAbortsWhatIsLeftAtItsDeadline) {
  TCPServer server(loop, echo_lines);
  IOStream client = connect(server.listen(0));
  EXPECT_TRUE(echoes(client));
  EXPECT_EQ(loop.run_sync(server.drain(5ms)), 1U);
  EXPECT_EQ(server.connections(), 0U);
  EXPECT_EQ(read_bytes(client, 1), failure(reset));
  EXPECT_EQ(loop.run_sync(server.drain(1h)), 0U);
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(Server, DrainCountsRelaysAndOutputThatIsStillInTheKernel) {
  test::Ends upstream = test::make_tcp_pair();
  TCPServer server(loop, [&](IOStream stream) -> Task {
    if (upstream.near) {
      IOStream other(loop, std::move(upstream.near));
      co_await relay(std::move(stream), std::move(other));
    } else {
      stream.send(test::pattern(1 << 20));
    }
  });
  const std::uint16_t port = server.listen(0);
  const IOStream relayed = connect(port);
  const IOStream not_reading = connect(port);
  EXPECT_EQ(loop.run_sync(server.drain(5ms)), 2U);
}

TEST_F(Server, DrainCanEndIdleStreamsAndLetRequestsFinish) {
  TCPServer server(loop, echo_lines, {.end_idle_on_drain = true});
  const std::uint16_t port = server.listen(0);
  IOStream idle = connect(port);
  IOStream busy = connect(port);
  EXPECT_TRUE(echoes(idle));
  EXPECT_FALSE(write(busy, "half"));
  const Pending<std::size_t> drained;
  server.drain(1h, drained());
  EXPECT_EQ(read_until_close(idle), "");
  busy.send(" and half\n");
  EXPECT_EQ(read_until_close(busy), "half and half\n");
  EXPECT_FALSE(finish(drained));
  EXPECT_THAT(log.lines->all(), IsEmpty());
}

TEST_F(Server, AFloodDoesNotStarveAnotherConnection) {
  TCPServer server(loop, echo_lines);
  const std::uint16_t port = server.listen(0);
  IOStream flood = connect(port);
  IOStream polite = connect(port);
  flood.send(std::string(64 << 20, '\n'));
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(echoes(polite));
  }
  EXPECT_GT(flood.queued(), 0U);
}

TEST(ServerStall, NamesTheHandlerAndThePeer) {
  for (const bool coroutine : {false, true}) {
    test::Watched watched;
    watched.watch(1h);
    const auto stall = [&watched] {
      watched.watch(test::Watched::threshold);
      watched.sleep();
      watched.loop.stop();
    };
    const int line = __LINE__ + 1;
    const auto task = [&](IOStream stream) -> Task {
      co_await stream.read_bytes(1);
      stall();
    };
    const auto on_data = [&](IOStream& /*stream*/) { stall(); };
    TCPServer by_task(watched.loop, task);
    TCPServer by_calls(watched.loop, [&](IOStream stream) { serve(std::move(stream), on_data); });
    const ioloop::FileDescriptor client =
        test::connect_to((coroutine ? by_task : by_calls).listen(0));
    test::write_text(client, "x");
    watched.loop.start();
    const std::string report = to_string(watched.stalls.all().back());
    EXPECT_THAT(report,
                HasSubstr(coroutine ? "a task spawned at " + test::place(line + 5) +
                                          ", resumed from the co_await at " + test::place(line + 1)
                                    : "a connection handler added at " + test::place(line + 6)));
    EXPECT_THAT(report, HasSubstr("\n  peer: " + ioloop::net::local_name(client.get()) + "\n"));
    EXPECT_THAT(report, testing::Not(HasSubstr("ioloop::net::detail")));
  }
}

}  // namespace
}  // namespace tcp_server_test
