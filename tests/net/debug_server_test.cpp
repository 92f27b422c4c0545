#include <unistd.h>

#include <array>

#include <spdlog/logger.h>

#include <ioloop/diagnostics/thread_sanitizer.hpp>
#include <ioloop/net/debug_server.hpp>
#include <ioloop/net/http_server.hpp>
#include <ioloop/net/metrics.hpp>

#include "support/soft_limit.hpp"
#include "support/stream_test.hpp"
#include "support/system.hpp"

namespace {

using namespace std::chrono_literals;
namespace net = ioloop::net;
using test::IOStream;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// It blocks, and so needs nothing of the watched loop.
std::string ask(std::uint16_t port, const std::string& line,
                const std::string& host = "localhost") {
  const ioloop::FileDescriptor client = test::connect_to(port);
  test::write_text(client, line + " HTTP/1.1\r\nConnection: close\r\nHost: " + host + "\r\n\r\n");
  return test::read_to_end(client);
}

using Debug = test::NetTest;
OVER_EACH_TRANSPORT(NetMeter);

TEST_P(NetMeter, FollowsConnectionsAndTheirQueuedOutput) {
  const net::NetMeter meter(loop);
  EXPECT_EQ(meter.read().connections, 2U);
  const std::string sent = fill_kernel(near);
  far.send("abc");
  EXPECT_EQ(meter.read().queued_bytes, near.queued() + 3);
  EXPECT_EQ(read_bytes(far, sent.size()).size(), sent.size());
  settle();
  EXPECT_EQ(meter.read().queued_bytes, 0U);
  fill_kernel(near);
  near.abort();
  far.abort();
  EXPECT_EQ(meter.read().queued_bytes, 0U);
  EXPECT_EQ(meter.read().connections, 0U);
}

TEST_F(Debug, CountsAcceptsRefusalsAndErrors) {
  const net::NetMeter meter(loop);
  std::vector<IOStream> kept;
  net::TCPServer server(loop, [&](IOStream stream) { kept.push_back(std::move(stream)); },
                        {.max_connections = 1});
  const std::uint16_t port = server.listen(0);
  const std::array clients{test::connect_to(port), test::connect_to(port), test::connect_to(port)};
  {
    const test::SoftLimit none(RLIMIT_NOFILE, 3);
    run_until([&] { return meter.read().accept_errors > 0; });
  }
  run_until([&] { return meter.read().refused == 2; });
  EXPECT_EQ(meter.read().accepted, 1U);
}

TEST_F(Debug, CountsRequestsByPatternWhateverClientsSend) {
  net::Router router;
  router.get("/status/{code}", [](const net::Request& request, net::Response& response) {
    response.status(std::stoi(std::string(request.param("code"))));
  });
  net::HTTPServer server(loop, std::move(router));
  IOStream client = connect(server.listen(0));
  for (const char* line : {"GET /status/200", "HEAD /status/200", "GET /status/418",
                           "GET /status/x", "GET /a", "PUT /b", "nonsense"}) {
    client.send(std::string(line) + " HTTP/1.1\r\nHost: h\r\n\r\n");
  }
  EXPECT_THAT(read_until_close(client), HasSubstr("400"));
  EXPECT_THAT(net::NetMeter(loop).read().requests,
              ElementsAre(FieldsAre("", "", 400, 1), FieldsAre("", "", 404, 2),
                          FieldsAre("GET", "/status/{code}", 200, 2),
                          FieldsAre("GET", "/status/{code}", 418, 1),
                          FieldsAre("GET", "/status/{code}", 500, 1)));
}

TEST_F(Debug, HistogramsAreCumulativeWithFixedBuckets) {
  ioloop::diagnostics::Histogram stretches;
  for (const ioloop::Duration time : {2ms, 3ms, 100'000ms}) {
    stretches.record(time);
  }
  const std::string text = net::to_prometheus({.stretches = stretches.read()}, {});
  for (const char* sample : {R"(bucket{le="0.001"} 0)", R"(bucket{le="0.0025"} 1)",
                             R"(bucket{le="50"} 2)", R"(bucket{le="+Inf"} 3)", "sum 100.005"}) {
    EXPECT_THAT(text, HasSubstr("\nioloop_stretch_seconds_" + std::string(sample) + "\n"));
  }
  EXPECT_THAT(text, HasSubstr(R"(ioloop_timer_lateness_seconds_bucket{le="0.0025"} 0)"));
}

TEST_F(Debug, AnswersWhileTheLoopIsStuckInItsLogger) {
  std::uint16_t port = 0;
  const auto look = [&](const std::string& message) {
    if (message == "from the loop") {
      test::wait_until([&] { return ask(port, "GET /state").find("guilty") != std::string::npos; });
      EXPECT_THAT(ask(port, "GET /metrics"), HasSubstr("\nioloop_stalls_total 1\n"));
    }
  };
  ioloop::IOLoop stuck({.logger = test::logger_calling(look)});
  const net::DebugServer debug(stuck, 0);
  port = debug.port();
  test::run_callback(stuck, [&] {
    stuck.set_blocking_log_threshold(100ms);
    stuck.logger().info("from the loop");
  });
}

TEST_F(Debug, IsReadOnlyAndAnswersOnlyToALoopbackHost) {
  const net::DebugServer debug(loop, 0);
  for (const char* host : {"localhost:1", "LocalHost.", "127.0.0.1", "127.8.8.8:80", "[::1]:9"}) {
    EXPECT_THAT(ask(debug.port(), "GET /", host), StartsWith("HTTP/1.1 200")) << host;
  }
  for (const char* host : {"example.com", "localhost.example.com", "127.0.0.1.example.com", ""}) {
    for (const std::string path : {"/", "/metrics", "/state", "/stalls.folded"}) {
      EXPECT_THAT(ask(debug.port(), "GET " + path, host), StartsWith("HTTP/1.1 403")) << host;
    }
  }
  EXPECT_THAT(ask(debug.port(), "POST /metrics"), StartsWith("HTTP/1.1 405"));
  EXPECT_THROW(net::DebugServer(loop, debug.port()), std::system_error);
  EXPECT_THAT(ask(debug.port(), "GET /metrics"), HasSubstr("\nioloop_connections 0\n"));
}

TEST_F(Debug, AnswersWhileTheProcessIsOutOfDescriptors) {
  if (ioloop::diagnostics::under_thread_sanitizer()) {
    GTEST_SKIP() << "under ThreadSanitizer the server shares the program's descriptors";
  }
  const net::DebugServer debug(loop, 0);
  const test::SoftLimit few(RLIMIT_NOFILE, 64);
  std::vector<ioloop::FileDescriptor> all;
  while (all.emplace_back(::dup(STDERR_FILENO))) {
  }
  all.front().reset();  // For the client.
  const std::string reply = ask(debug.port(), "GET /metrics");
  all.clear();
  EXPECT_THAT(reply, StartsWith("HTTP/1.1 200"));
}

TEST_F(Debug, HoldsNothingOpenThatTheProgramHasClosed) {
  test::Ends pipe = test::make_pipe();
  std::optional<net::DebugServer> debug(std::in_place, loop, 0);
  pipe.far.reset();
  EXPECT_EQ(test::read_to_end(pipe.near), "");
  const std::uint16_t port = debug->port();
  debug.reset();
  EXPECT_THROW(test::connect_to(port), std::system_error);
}

TEST_F(Debug, HoldsNoStandardErrorThatIsAPipe) {
  const ioloop::FileDescriptor usual(::dup(STDERR_FILENO));
  test::Ends pipe = test::make_pipe();
  ::dup2(pipe.far.get(), STDERR_FILENO);
  const net::DebugServer debug(loop, 0);
  pipe.far.reset();
  ::dup2(usual.get(), STDERR_FILENO);
  EXPECT_EQ(test::read_to_end(pipe.near), "");
}

TEST_F(Debug, OutlivesItsLoopAndAFork) {
  std::optional<net::DebugServer> debug;
  {
    ioloop::IOLoop own;
    debug.emplace(own, 0);
    test::run_callback(own, [] {});
  }
  EXPECT_EQ(test::run_in_child([&] { debug.reset(); }), 0);
  EXPECT_THAT(ask(debug->port(), "GET /metrics"), HasSubstr("\nioloop_callbacks_total 1\n"));
}

}  // namespace
