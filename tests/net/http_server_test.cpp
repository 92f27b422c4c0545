// The life of a connection, and of the server.

#include "support/certificates.hpp"
#include "support/http_test.hpp"
#include "support/watched.hpp"

namespace http_server_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::HTTPServer;
using ioloop::net::Router;
using test::head;
using test::HTTPClient;
using test::post;
using test::post_head;
using test::reply_for_ever;
using test::reply_in_pieces;
using test::Request;
using test::Response;
using test::Task;
using testing::ElementsAre;
using testing::HasSubstr;

class Echo final : public ioloop::net::Protocol {
  void on_data() override {
    stream().send(stream().peek());
    stream().consume(stream().peek().size());
  }
};

using HTTPLife = test::HTTPTest;

TEST_F(HTTPLife, UpgradeHandsOverWhatFollowsAndEndsTheTimeouts) {
  const auto upgrade = [](Request&, Response& response) {
    EXPECT_TRUE(response.upgrade("echo", std::make_unique<Echo>()));
  };
  router.get("/now", upgrade)
      .get("/later", [upgrade](Request& request, Response& response) -> Task {
        co_await ioloop::sleep(1s);
        upgrade(request, response);
      });
  for (const std::string line : {"GET /now", "GET /later"}) {
    HTTPClient& client =
        connect_directly(head(line, "Connection: Upgrade\r\nUpgrade: echo\r\n") + "\r\nearly");
    pass(1h);
    send(client, " late");
    client.half_close();
    EXPECT_EQ(rest(client),
              "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"
              "\r\nearly late");
  }
  EXPECT_EQ(ask(head("GET /now") + head("GET /")), "400|200 hello|");
}

TEST_F(HTTPLife, LogsEachReply) {
  const test::CapturedLog access;
  options.access_log = access.logger;
  talk(head("GET /?\"\\") + post("/task", "abc") + "junk\r\n");
  HTTPClient& gone = connect(head("GET /gated"));
  await_trace(1);
  gone.abort();
  run_until([&] { return server->connections() == 0; });
  pass(2s);
  gate.set();
  settle();
  EXPECT_THAT(access.lines->all(),
              ElementsAre(HasSubstr(R"(127.0.0.1 "GET /?\x22\x5c HTTP/1.1" 200 5 0.000 ms)"),
                          HasSubstr(R"("POST /task HTTP/1.1" 200 3 )"), HasSubstr(R"("-" 400 )"),
                          HasSubstr(R"("GET /gated HTTP/1.1" 499 0 2000.000 ms)")));
}

TEST_F(HTTPLife, DrainFinishesRepliesAndClosesIdleConnections) {
  HTTPClient& idle = connect_directly(head("GET /"));
  HTTPClient& about_to_ask = connect_directly();
  HTTPClient& busy = connect_directly(head("GET /gated") + head("GET /"));
  HTTPClient& stuck = connect_directly(post_head("/gather", 1));
  const test::Pending<std::size_t> drained;
  server->drain(10s, drained());
  pass(500ms);
  send(about_to_ask, head("GET /"));
  EXPECT_THAT(rest(about_to_ask), HasSubstr("Connection: close"));
  pass(500ms);
  EXPECT_EQ(brief(rest(idle)), "200 hello|");
  gate.set();
  EXPECT_EQ(brief(rest(busy)), "200 late|200 hello|");
  EXPECT_FALSE(drained.done());
  pass(9s);
  EXPECT_TRUE(drained.done());
  EXPECT_EQ(drained.value(), 1U);
  EXPECT_EQ(rest(stuck), "");
}

TEST_F(HTTPLife, AHandlerMayDestroyTheServer) {
  router.get("/quit", [this](Request&, Response& response) {
    server.reset();
    response.send("unheard");
  });
  HTTPClient& waiting = connect_directly(head("GET /gated"));
  HTTPClient& uploading = connect_directly(post_head("/gather", 1));
  HTTPClient& quitter = connect_directly(head("GET /") + head("GET /quit") + head("GET /"));
  EXPECT_EQ(brief(rest(quitter)), "200 hello|");
  EXPECT_EQ(rest(waiting) + rest(uploading), "");
}

TEST_F(HTTPLife, AReplyThatOnlyACloseEndsIsNotCutShortByOne) {
  router.get("/half", [](Request&, Response& response) -> Task {
    co_await response.write("half");
    co_await response.wait_disconnected();
  });
  HTTPClient& client = connect("GET /half HTTP/1.0\r\n\r\n");
  await_text(client, "half");
  server.reset();
  run_until([&] {
    pass(10ms);
    std::this_thread::sleep_for(1ms);
    return client.ended;
  });
  EXPECT_THAT(rest(client), testing::EndsWith("\r\n\r\nhalf"));
  EXPECT_TRUE(client.was_reset);
}

TEST_F(HTTPLife, HandlersThatGoOnAfterTheirRepliesAreBoundedInNumber) {
  std::size_t running = 0;
  router.get("/early", [&](Request&, Response& response) -> Task {
    response.send();
    ++running;
    co_await gate.wait();
  });
  std::string requests;
  for (int i = 0; i < 1000; ++i) {
    requests += head("GET /early");
  }
  connect_directly(requests);
  EXPECT_THAT(running, testing::AllOf(testing::Gt(30U), testing::Le(64U)));
  gate.set();
  run_until([&] { return running == 1000; });
}

TEST_F(HTTPLife, APipelineToACoroutineIsNotReadFasterThanItIsAnswered) {
  router.get("/slow", [](Request&, Response&) -> Task { co_await ioloop::sleep(1s); });
  std::string requests;
  while (requests.size() < (8 << 20)) {
    requests += head("GET /slow");
  }
  const HTTPClient& client = connect_directly(requests);
  for (int i = 0; i < 100; ++i) {
    pass(1s);
  }
  EXPECT_GT(client.unsent.size(), std::size_t{6} << 20);
}

TEST_F(HTTPLife, ARequestThatCameDuringAStallBeatsItsDeadline) {
  HTTPClient& client = connect_directly("GET / HTTP/1.1\r\n");
  loop.call_later(options.head_timeout.value() - 1ns, [&] {
    client.unsent = "Host: h\r\nConnection: close\r\n\r\n";
    client.move_bytes();
    clock.advance(1s);
  });
  pass(options.head_timeout.value());
  EXPECT_EQ(brief(rest(client)), "200 hello|");
}

TEST(HTTPTeardown, TheLoopOrTheServerMayGoFirstAfterAnyTurn) {
  std::size_t most_connections = 0;
  for (int turns = 0; turns < 16; ++turns) {
    const test::CapturedLog log;
    std::optional<ioloop::IOLoop> loop;
    loop.emplace(ioloop::LoopOptions{.logger = log.logger, .poll_interval = 0s});
    const auto held = std::make_shared<int>();
    Router router;
    router.get("/endless", reply_for_ever);
    router.post("/read",
                [held](Request& request, Response&) -> Task { co_await request.read_body(); },
                {.stream_body = true});
    std::optional<HTTPServer> server(std::in_place, *loop, std::move(router));
    const std::uint16_t port = server->listen(0);
    std::vector<ioloop::FileDescriptor> clients;
    for (const std::string& text :
         {head("GET /endless"), post_head("/read", 1), std::string("GET /")}) {
      test::write_text(clients.emplace_back(test::connect_to(port)), text);
    }
    test::run_turns_until(*loop, [left = turns / 2]() mutable { return left-- == 0; });
    most_connections = std::max(most_connections, server->connections());
    if (turns % 2 == 0) {
      server.reset();
    }
    loop.reset();
    server.reset();
    EXPECT_EQ(held.use_count(), 1);
    EXPECT_THAT(log.lines->all(), testing::IsEmpty());
  }
  EXPECT_EQ(most_connections, 3U);
}

using HTTPOverTLS = test::NetTest;

TEST_F(HTTPOverTLS, ServesAPipeline) {
  test::Authority authority;
  Router router;
  router.get("/pieces", reply_in_pieces).post("/echo", [](Request& request, Response& response) {
    EXPECT_TRUE(request.is_secure() && request.tls());
    response.send(request.body());
  });
  HTTPServer server(loop, std::move(router), {.server = {.tls = authority.server_context()}});
  test::IOStream client = connect(server.listen(0));
  const test::Pending<> shaken;
  client.start_tls(authority.client_context(), "localhost", shaken());
  ASSERT_FALSE(finish(shaken));
  const std::string body = test::pattern(1 << 20);
  client.send(post("/echo", body) + "GET /pieces HTTP/1.0\r\n\r\n");
  const std::string replies = read_until_close(client);
  EXPECT_TRUE(replies.substr(replies.find("\r\n\r\n") + 4).starts_with(body + "HTTP/1.1 200"));
  EXPECT_TRUE(replies.ends_with("\r\n\r\nabc"));
}

TEST(HTTPStall, NamesTheRouteAndThePeer) {
  for (const bool coroutine : {false, true}) {
    test::Watched watched;
    watched.watch(1h);
    const auto stall = [&watched](Request&, Response&) {
      watched.watch(test::Watched::threshold);
      watched.sleep();
      watched.loop.stop();
    };
    const auto task = [&stall](Request& request, Response& response) -> Task {
      stall(request, response);
      co_return;
    };
    Router router;
    const int line = __LINE__ + 1;
    router.get("/plain", stall);
    router.get("/task", task);
    HTTPServer server(watched.loop, std::move(router));
    const ioloop::FileDescriptor client = test::connect_to(server.listen(0));
    test::write_text(client, head(coroutine ? "GET /task" : "GET /plain"));
    watched.loop.start();
    const std::string report = to_string(watched.stalls.all().back());
    EXPECT_THAT(report, HasSubstr(coroutine ? "a task spawned at " + test::place(line + 1)
                                            : "handler added at " + test::place(line)));
    EXPECT_THAT(report, HasSubstr("\n  peer: " + ioloop::net::local_name(client.get()) + "\n"));
  }
}

}  // namespace
}  // namespace http_server_test
