#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <memory>
#include <set>
#include <system_error>
#include <thread>

#include "support/loop_test.hpp"
#include "support/soft_limit.hpp"
#include "support/system.hpp"

namespace handlers_test {
namespace {

using namespace std::chrono_literals;
using ioloop::Events;
using ioloop::FileDescriptor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Handlers : public test::LoopTest {
 protected:
  void record(int fd, Events events) {
    loop.add_handler(fd, [this](int, Events ready) { seen.push_back(ready); }, events);
  }

  // The timer is set in the first turn, which then has no callback left, and so polls.
  void poll_once() {
    loop.add_callback([this] { loop.call_later(0s, stop()); });
    loop.start();
  }

  // Each of two ready descriptors does `act` to the other.
  void race(const std::function<void(int other)>& act) {
    for (const auto& [own, other] : {std::pair(near, far), std::pair(far, near)}) {
      loop.add_handler(
          own, [this, act, victim = other](int, Events) { note("ran")(), act(victim); },
          Events::write);
    }
    poll_once();
  }

  test::Ends ends = test::make_socket_pair();
  const int near = ends.near.get();
  const int far = ends.far.get();
  std::vector<Events> seen;
};

TEST_F(Handlers, AreLevelTriggeredAndGetTheirDescriptor) {
  std::string text;
  test::write_text(ends.far, "abc");
  loop.add_handler(
      near,
      [&](int fd, Events) {
        EXPECT_EQ(::read(fd, &text.append(1, '?').back(), 1), 1);
        if (text.size() == 3) {
          loop.stop();
        }
      },
      Events::read);
  loop.start();
  EXPECT_EQ(text, "abc");
}

TEST_F(Handlers, GetOnlyWhatTheyAskedFor) {
  test::write_text(ends.far, "x");
  record(near, Events::read);
  poll_once();
  loop.update_handler(near, Events::write);
  poll_once();
  loop.update_handler(near, Events::read | Events::write);
  poll_once();
  loop.update_handler(near, Events::none);
  poll_once();
  EXPECT_THAT(seen, ElementsAre(Events::read, Events::write, Events::read | Events::write));
}

TEST_F(Handlers, AlwaysHearOfAHangUpButAHalfCloseIsOnlyReadable) {
  record(near, Events::read);
  ::shutdown(far, SHUT_WR);
  poll_once();
  loop.update_handler(near, Events::none);
  ends.far.reset();
  poll_once();
  EXPECT_THAT(seen, ElementsAre(Events::read, Events::error));
}

TEST_F(Handlers, RefuseMisuseAndSayWhy) {
  record(near, Events::write);
  EXPECT_THAT([&] { record(near, Events::read); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("already has")));
  EXPECT_THAT([&] { loop.update_handler(far, Events::read); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("has no handler")));
  const FileDescriptor file(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "open");
  EXPECT_THAT([&] { record(file.get(), Events::read); },
              ThrowsMessage<std::system_error>(HasSubstr("epoll cannot watch")));
  for (const int bad : {-1, 1 << 30}) {
    EXPECT_THAT([&] { record(bad, Events::read); },
                ThrowsMessage<std::system_error>(HasSubstr("Bad file descriptor")));
    loop.remove_handler(bad);
  }
  poll_once();
  EXPECT_THAT(seen, ElementsAre(Events::write));
}

TEST_F(Handlers, RemovedDuringDispatchGetNoFetchedEvent) {
  race([&](int other) { loop.remove_handler(other); });
  EXPECT_THAT(trace, ElementsAre("ran"));
}

TEST_F(Handlers, UpdatedDuringDispatchGetNoEventThatTheyGaveUp) {
  race([&](int other) { loop.update_handler(other, Events::read); });
  EXPECT_THAT(trace, ElementsAre("ran"));
}

TEST_F(Handlers, ThatReplaceAnotherGetNoneOfItsEvents) {
  race([&](int other) {
    loop.remove_handler(other);
    record(other, Events::write);
  });
  EXPECT_THAT(trace, ElementsAre("ran"));
  EXPECT_THAT(seen, IsEmpty());
}

TEST_F(Handlers, MayReplaceThemselvesAndLiveUntilTheyReturn) {
  const auto token = std::make_shared<int>();
  loop.add_handler(
      near,
      [this, token](int fd, Events) {
        loop.remove_handler(fd);
        record(fd, Events::write);
        loop.remove_handler(fd);
        record(fd, Events::write);
        EXPECT_EQ(token.use_count(), 2);
      },
      Events::write);
  poll_once();
  EXPECT_EQ(token.use_count(), 1);
  poll_once();
  EXPECT_THAT(seen, ElementsAre(Events::write));
}

TEST_F(Handlers, RemovedAfterCloseDoNotMakeTheLoopSpin) {
  const FileDescriptor duplicate(::dup(near), "dup");
  record(near, Events::write);
  record(far, Events::read);
  ends.near.reset();
  loop.remove_handler(near);
  const std::jthread other([&, thread = ::gettid()] {
    test::wait_until_polling(thread);
    test::write_text(duplicate, "x");
    loop.add_callback([&] { loop.call_later(0s, stop()); });
  });
  loop.start();
  EXPECT_THAT(seen, testing::AllOf(testing::Not(IsEmpty()), testing::Each(Events::read)));
}

TEST_F(Handlers, BeyondOnePollsWorthTakeTurns) {
  const test::SoftLimit plenty(RLIMIT_NOFILE, RLIM_INFINITY);
  std::vector<FileDescriptor> always_ready(1500);
  std::set<int> called;
  for (FileDescriptor& fd : always_ready) {
    fd = FileDescriptor(::eventfd(1, EFD_CLOEXEC), "eventfd");
    loop.add_handler(fd.get(), [&](int own, Events) { called.insert(own); }, Events::read);
  }
  poll_once();
  poll_once();
  EXPECT_EQ(called.size(), always_ready.size());
}

TEST(Events, AreASet) {
  constexpr Events both = Events::read | Events::write;
  EXPECT_TRUE(both & Events::read);
  EXPECT_FALSE(both & Events::error);
  EXPECT_EQ(both & ~Events::write, Events::read);
  EXPECT_EQ(~both, Events::error);
  EXPECT_EQ(~Events::error, both);
}

}  // namespace
}  // namespace handlers_test
