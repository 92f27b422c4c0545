// Reading and writing, over each transport.

#include <array>
#include <random>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/read.hpp>
#include <asio/strand.hpp>
#include <asio/write.hpp>

#include <ioloop/sleep.hpp>
#include <ioloop/with_timeout.hpp>

#include "support/stream_test.hpp"
#include "support/task_test.hpp"

namespace stream_io_test {
namespace {

using namespace std::chrono_literals;
using ioloop::net::Error;
using test::failure;
using test::pattern;
using test::Pending;
using test::Task;

OVER_EACH_TRANSPORT(Reading);
OVER_EACH_TRANSPORT(Writing);

TEST_P(Reading, LeavesSurplusForTheNextRead) {
  far.send("one\r\ntwo\r\nthree");
  EXPECT_EQ(read_until(near, "\r\n"), "one\r\n");
  EXPECT_EQ(read_bytes(near, 0), "");
  EXPECT_EQ(read_bytes(near, 2), "tw");
  EXPECT_EQ(read_until(near, "\r\n"), "o\r\n");
  const Pending<std::string> some;
  near.read_some(100, some());
  EXPECT_EQ(text_of(some), "three");
}

TEST_P(Reading, NeverCompletesInsideTheCall) {
  far.send("ab");
  EXPECT_EQ(read_bytes(near, 1), "a");
  const Pending<std::string> read;
  near.read_bytes(1, read());
  EXPECT_FALSE(read.done());
  EXPECT_EQ(text_of(read), "b");
}

TEST_P(Reading, FindsADelimiterThatArrivesByteByByte) {
  const Pending<std::string> read;
  near.read_until("\r\n\r\n", 100, read());
  for (const char byte : std::string("a\r\n\r\r\n\r\n")) {
    EXPECT_FALSE(read.done());
    far.send({&byte, 1});
    settle();
  }
  EXPECT_EQ(text_of(read), "a\r\n\r\r\n\r\n");
}

TEST_P(Reading, TakesALongLine) {
  const std::string line = pattern(8 << 20) + "\n";
  far.send(line);
  EXPECT_TRUE(read_until(near, "\n") == line);
}

TEST_P(Reading, MaxBytesCountsTheDelimiterAndClosesPastIt) {
  far.send("abcd\nabcde\n");
  EXPECT_EQ(read_until(near, "\n", 5), "abcd\n");
  EXPECT_EQ(read_until(near, "\n", 5), failure(Error::read_limit));
  EXPECT_TRUE(near.closed());
  EXPECT_EQ(read_until_close(far), "");
}

TEST_P(Reading, NoReadGoesPastTheCap) {
  open({.max_read_buffer = 1000});
  far.send(pattern(1000));
  EXPECT_EQ(read_bytes(near, 1000), pattern(1000));
  EXPECT_EQ(read_bytes(near, 1001), failure(Error::read_limit));

  open({.max_read_buffer = 1000});
  far.send(pattern(100'000));
  EXPECT_EQ(read_until_close(near), failure(Error::read_limit));
  EXPECT_LE(near.peek().size(), 2000U);
}

TEST_P(Reading, UntilCloseMayFitExactly) {
  far.send("12345");
  far.close();
  EXPECT_EQ(read_until_close(near, 5), "12345");
  EXPECT_EQ(read_until_close(near), "");
}

TEST_P(Reading, IntoABufferBeginsWithWhatIsBuffered) {
  far.send("ab");
  EXPECT_EQ(read_bytes(near, 1), "a");
  std::string buffer(3, '.');
  const Pending<std::size_t> read;
  near.read_into(asio::buffer(buffer), read());
  far.send("cdef");
  EXPECT_FALSE(finish(read));
  EXPECT_EQ(read.value(), 3U);
  EXPECT_EQ(buffer, "bcd");
  EXPECT_EQ(read_bytes(near, 2), "ef");
}

TEST_P(Reading, RefusesASecondRead) {
  const Pending<std::string> first;
  near.read_bytes(1, first());
  EXPECT_EQ(read_bytes(near, 1), failure(Error::stream_busy));
  EXPECT_THROW(near.consume(0), std::logic_error);
  far.send("x");
  EXPECT_EQ(text_of(first), "x");
  EXPECT_THROW(near.consume(1), std::logic_error);
}

TEST_P(Reading, LosesNothingWhenCancelled) {
  asio::cancellation_signal signal;
  const Pending<std::string> read;
  near.read_bytes(5, asio::bind_cancellation_slot(signal.slot(), read()));
  far.send("abc");
  run_until([&] { return near.peek().size() == 3; });
  signal.emit(asio::cancellation_type::total);
  EXPECT_EQ(finish(read), test::aborted);

  const Pending<std::string> satisfied;
  near.read_bytes(2, asio::bind_cancellation_slot(signal.slot(), satisfied()));
  signal.emit(asio::cancellation_type::total);
  EXPECT_EQ(finish(satisfied), test::aborted);
  far.send("de");
  EXPECT_EQ(read_bytes(near, 5), "abcde");
}

TEST_P(Reading, LosesNothingAtADeadline) {
  far.send("abc");
  near.set_deadline(5ms);
  EXPECT_EQ(read_bytes(near, 5), failure(test::timed_out));
  EXPECT_EQ(read_bytes(near, 1), failure(test::timed_out));
  EXPECT_EQ(wait_closed(near), test::timed_out);
  near.set_deadline(ioloop::TimePoint::max());
  EXPECT_THAT([&] { loop.run_sync(ioloop::with_timeout(1ms, near.read_bytes(5))); },
              test::fails_with(test::timed_out));
  far.send("de");
  EXPECT_EQ(read_bytes(near, 5), "abcde");
}

TEST_P(Reading, APeekedViewOutlastsOtherStreamsReads) {
  far.send("mine");
  near.send("THEIRS");
  loop.run_sync([&]() -> Task {
    const std::string_view seen = co_await near.fill(4);
    near.consume(4);
    co_await ioloop::sleep(0s);
    EXPECT_EQ(co_await far.read_bytes(6), "THEIRS");
    EXPECT_EQ(seen, "mine");
  });
}

TEST_P(Reading, LosesNothingBehindABusyStrand) {
  const auto strand = asio::make_strand(loop.get_executor());
  bool busy = true;
  const std::function<void()> occupy = [&] {
    if (busy) {
      asio::post(strand, occupy);
    }
  };
  occupy();
  const std::string all = pattern(300'000);
  far.send(all);
  far.close();
  std::string got;
  std::string buffer(20'000, '.');
  for (Pending<std::size_t> read; !read.error(); got.append(buffer, 0, read.value())) {
    read = {};
    near.async_read_some(asio::buffer(buffer), asio::bind_executor(strand, read()));
    std::ignore = finish(read);
  }
  busy = false;
  settle();
  EXPECT_TRUE(got == all);
}

TEST_P(Reading, StopsWhileNobodyReadsSoThatThePeerWaits) {
  const std::string sent = fill_kernel(far);
  EXPECT_EQ(read_bytes(near, 1), sent.substr(0, 1));
  settle();
  EXPECT_LE(near.peek().size(), ioloop::net::StreamOptions().read_watermark);
  EXPECT_TRUE(read_bytes(near, sent.size() - 1) == sent.substr(1));
}

TEST_P(Reading, GivesTheSameBytesHoweverTheyAreSplit) {
  const std::string all = pattern(3 << 20);
  std::mt19937 random(1);
  const auto size = [&random] { return 1 + random() % (std::size_t{1} << random() % 18); };
  loop.spawn_callback([&]() -> Task {
    for (std::string_view rest = all; !rest.empty();) {
      const std::string_view piece = rest.substr(0, size());
      rest.remove_prefix(piece.size());
      if (random() % 2 == 0) {
        far.send(piece);
      } else {
        co_await far.write(piece);
      }
    }
    far.shutdown();
  });
  std::string got;
  loop.run_sync([&]() -> Task {
    while (got.size() < all.size() - (1 << 18)) {
      std::string buffer(size(), '.');
      const auto choice = random() % 5;
      if (choice == 0) {
        got += co_await near.read_bytes(buffer.size());
      } else if (choice == 1) {
        got += co_await near.read_until(all.substr(0, 2));
      } else if (choice == 2) {
        got.append(buffer, 0, co_await near.async_read_some(asio::buffer(buffer)));
      } else if (choice == 3) {
        got.append(buffer, 0, co_await near.read_into(asio::buffer(buffer)));
      } else {
        got += (co_await near.fill(buffer.size())).substr(0, buffer.size());
        near.consume(buffer.size());
      }
    }
    got += co_await near.read_until_close();
  });
  EXPECT_TRUE(got == all);
}

TEST_P(Writing, WorksUnderAsiosComposedOperations) {
  const std::string head = "head";
  const std::string body = pattern(3 << 20);
  const std::array parts{asio::buffer(head), asio::buffer(body, 0), asio::buffer(body)};
  const Pending<std::size_t> written;
  asio::async_write(near, parts, written());
  std::string got(head.size() + body.size(), '.');
  const Pending<std::size_t> read;
  asio::async_read(far, asio::buffer(got), read());
  EXPECT_FALSE(finish(written));
  EXPECT_FALSE(finish(read));
  EXPECT_EQ(written.value(), got.size());
  EXPECT_TRUE(got == head + body);
}

TEST_P(Writing, CompletesInOrderWhenTheKernelHasTheBytes) {
  EXPECT_FALSE(write(near, ""));
  const std::string sent = fill_kernel(near);
  near.write("a", [&](std::error_code) { trace.emplace_back("a"); });
  near.write("b", [&](std::error_code) { trace.emplace_back("b"); });
  near.flush([&](std::error_code) { trace.emplace_back("flush"); });
  settle();
  EXPECT_THAT(trace, testing::IsEmpty());
  EXPECT_TRUE(read_bytes(far, sent.size() + 2) == sent + "ab");
  settle();
  EXPECT_THAT(trace, testing::ElementsAre("a", "b", "flush"));
}

TEST_P(Writing, GoesOutWholeAfterItsWaitHasTimedOut) {
  const std::string sent = fill_kernel(near);
  near.set_deadline(1ms);
  EXPECT_EQ(write(near, std::string("copied")), test::timed_out);
  EXPECT_TRUE(read_bytes(far, sent.size() + 6) == sent + "copied");
}

TEST_P(Writing, IgnoresACancellationThatPromisesNoEffects) {
  const std::string sent = fill_kernel(near);
  asio::cancellation_signal signal;
  const Pending<> written;
  near.write("a", asio::bind_cancellation_slot(signal.slot(), written()));
  signal.emit(asio::cancellation_type::total);
  EXPECT_TRUE(read_bytes(far, sent.size() + 1) == sent + "a");
  EXPECT_FALSE(finish(written));
}

TEST_P(Writing, PastTheCapQueuesNothingAndLeavesTheStreamOpen) {
  open({.write_high_watermark = 100, .write_low_watermark = 0, .max_write_buffer = 1000});
  EXPECT_EQ(write(near, pattern(1001)), Error::write_limit);
  EXPECT_THAT([&] { near.send(pattern(1001)); }, test::fails_with(Error::write_limit));
  EXPECT_FALSE(write(near, pattern(1000)));
  near.close();
  EXPECT_EQ(read_until_close(far), pattern(1000));
}

TEST_P(Writing, HoldsReadsBackWhileCongestedIfAsked) {
  const std::string sent = fill_kernel(near);
  EXPECT_TRUE(near.congested());
  far.send("ab");
  EXPECT_EQ(read_bytes(near, 1), "a");

  near.hold_reads_while_congested(true);
  const Pending<std::string> held;
  near.read_bytes(1, held());
  settle();
  EXPECT_FALSE(held.done());
  EXPECT_TRUE(read_bytes(far, sent.size()) == sent);
  EXPECT_EQ(text_of(held), "b");
  EXPECT_FALSE(near.congested());
}

TEST_P(Writing, ToAPeerThatNeverReadsTimesOut) {
  open({.write_timeout = 50ms});
  EXPECT_EQ(write(near, pattern(32 << 20)), Error::write_stalled);
  EXPECT_TRUE(near.closed());
  EXPECT_EQ(near.queued(), 0U);
  EXPECT_EQ(read_bytes(near, 1), failure(Error::write_stalled));
}

TEST_P(Writing, OperationsThatCompleteAtOnceLetOtherWorkRun) {
  bool others_ran = false;
  far.send(pattern(1000));
  loop.run_sync([&]() -> Task {
    co_await near.fill(1000);
    loop.add_callback([&] { others_ran = true; });
    for (int i = 0; i < 200; ++i) {
      co_await near.read_bytes(1);
      co_await near.flush();
    }
    EXPECT_TRUE(others_ran);
  });
}

TEST_P(Writing, WithoutPauseStarvesNeitherAReadNorADeadline) {
  std::error_code outcome;
  const std::function<void(std::error_code)> again = [&](std::error_code error) {
    outcome = error;
    if (!error) {
      near.flush(again);
    }
  };
  again({});
  far.send("stop");
  EXPECT_EQ(read_bytes(near, 4), "stop");
  near.set_deadline(1ms);
  run_until([&] { return outcome == test::timed_out; });
}

TEST_P(Writing, UntilCongestedEndsWhenThePeerHasGone) {
  far.abort();
  for (int count = 0; !near.congested(); ++count) {
    ASSERT_LT(count, 100'000);
    near.send(pattern(1000));
  }
}

TEST_P(Writing, AHandlerThatThrowsHoldsUpNothing) {
  near.write("a", [](std::error_code) { throw std::runtime_error("oops"); });
  EXPECT_FALSE(write(near, "b"));
  EXPECT_EQ(read_bytes(far, 2), "ab");
  EXPECT_THAT(log.lines->all(), testing::ElementsAre(testing::HasSubstr("oops")));
}

}  // namespace
}  // namespace stream_io_test
