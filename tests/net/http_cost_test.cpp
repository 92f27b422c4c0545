// What a request allocates, and what an idle connection holds.

#include "support/allocations.hpp"
#include "support/http_test.hpp"

namespace http_cost_test {
namespace {

using ioloop::net::HTTPServer;
using ioloop::net::Router;
using test::allocations;
using test::head;
using test::post;
using test::Request;
using test::Response;

using HTTPCost = test::NetTest;

TEST_F(HTTPCost, APlainHandlerAllocatesNothing) {
  constexpr int warm = 10;
  ioloop::FileDescriptor client;
  const std::string request = post("/users/a%20b", "a body that is too long for a small string");
  int count = 0;
  long before = 0;
  Router router;
  router.post("/users/{name}", [&](Request& asked, Response& response) {
    response.header("User", asked.param("name")).send(asked.body());
    before = ++count == warm ? allocations.load() : before;
    if (count < 100) {
      test::write_text(client, request);
    } else {
      EXPECT_GT(before, 0);
      EXPECT_EQ(allocations.load(), before);
      loop.stop();
    }
  });
  HTTPServer server(loop, std::move(router));
  client = test::connect_to(server.listen(0));
  test::write_text(client, request);
  loop.start();
}

TEST_F(HTTPCost, AnIdleConnectionTakesAtMost512Bytes) {
  constexpr std::size_t count = 400;
  std::size_t answered = 0;
  Router router;
  router.get("/", [&](Request&, Response& response) {
    response.send("hello");
    ++answered;
  });
  HTTPServer server(loop, std::move(router));
  const std::uint16_t port = server.listen(0);
  std::vector<ioloop::FileDescriptor> clients;
  clients.reserve(count + 1);
  std::size_t before = 0;
  while (clients.size() <= count) {
    before = clients.size() == 1 ? test::heap_in_use() : before;
    test::write_text(clients.emplace_back(test::connect_to(port)), head("GET /"));
    run_until([&] { return answered == clients.size(); });
  }
  EXPECT_LE(test::heap_in_use(), before + 512 * count);
}

}  // namespace
}  // namespace http_cost_test
