// Asio's own tools on an IOLoop: a channel, a race, and a future for another thread.

#include <future>
#include <iostream>
#include <string>
#include <thread>

#include <asio/experimental/awaitable_operators.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/use_future.hpp>

#include <ioloop/io_loop.hpp>
#include <ioloop/sleep.hpp>

using namespace std::chrono_literals;
using Channel = asio::experimental::channel<void(std::error_code, std::string)>;

static asio::awaitable<std::string> next_message(Channel& channel) {
  using asio::experimental::awaitable_operators::operator||;
  const auto first = co_await (channel.async_receive(asio::use_awaitable) || ioloop::sleep(10s));
  co_return first.index() == 0 ? std::get<0>(first) : "silence";
}

int main() try {
  ioloop::IOLoop loop;
  Channel channel(loop, 1);
  loop.call_later(10ms, [&] { channel.try_send(std::error_code(), "hello"); });

  const std::jthread other([&] {
    std::future<std::string> message =
        asio::co_spawn(loop, next_message(channel), asio::use_future);
    std::cout << message.get() << '\n';
    loop.stop();
  });
  loop.start();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
