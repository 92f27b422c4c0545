// Writes to a descriptor that nobody reads. A fault shows as a hang.

#include "patient_write.hpp"

#include <fcntl.h>
#include <pty.h>
#include <termios.h>
#include <unistd.h>

#include <string>

#include <gtest/gtest.h>
#include <spdlog/logger.h>

#include <ioloop/diagnostics/logging.hpp>

#include "support/system.hpp"

namespace patient_write_test {
namespace {

using namespace std::chrono_literals;
using ioloop::FileDescriptor;
using ioloop::diagnostics::write_whole;

// Returns what was written, which is a part of the text.
std::string flood(const FileDescriptor& log) {
  std::string text;
  for (int line = 0; line < 200'000; ++line) {
    text += std::to_string(line) + " is a line\n";
  }
  const int flags = ::fcntl(log.get(), F_GETFL);
  const std::size_t size = write_whole(log.get(), text, {.patience = 10ms});
  EXPECT_GT(size, 0U);
  EXPECT_LT(size, text.size());
  EXPECT_EQ(::fcntl(log.get(), F_GETFL), flags);
  return text.substr(0, size);
}

void expect_to_read(const FileDescriptor& fd, const std::string& expected) {
  std::string text(expected.size(), 0);
  for (std::size_t done = 0; done < text.size();) {
    const ssize_t size = ::read(fd.get(), &text[done], text.size() - done);
    ASSERT_GT(size, 0);
    done += static_cast<std::size_t>(size);
  }
  EXPECT_TRUE(text == expected);
}

// `near` is the master.
test::Ends make_terminal() {
  termios raw{};
  ::cfmakeraw(&raw);
  int master = -1;
  int slave = -1;
  EXPECT_EQ(::openpty(&master, &slave, nullptr, &raw, nullptr), 0);
  return {FileDescriptor(master), FileDescriptor(slave)};
}

TEST(PatientWrite, GivesUpOnASocketOrATerminal) {
  for (const test::Ends& ends : {test::make_socket_pair(), make_terminal()}) {
    expect_to_read(ends.near, flood(ends.far));
  }
}

TEST(PatientWrite, GivesUpOnATerminalThatCannotBeOpenedAgain) {
  const test::Ends terminal = make_terminal();
  expect_to_read(terminal.far, flood(terminal.near));
  test::wait_until([&] { return write_whole(terminal.near.get(), "again\n") == 6; });
}

TEST(PatientWrite, LeavesRoomInAPipeForTheProgram) {
  for (const int flags : {0, O_NONBLOCK}) {
    const test::Ends pipe = test::make_pipe();
    ::fcntl(pipe.far.get(), F_SETFL, flags);
    const std::string written = flood(pipe.far);
    EXPECT_TRUE(written.ends_with('\n'));
    const std::string own(16384, 'x');
    ASSERT_EQ(::write(pipe.far.get(), own.data(), own.size()), std::ssize(own));
    expect_to_read(pipe.near, written + own);
  }
}

TEST(PatientWrite, KeepsALoggerFromHangingOnATerminal) {
  const test::Ends terminal = make_terminal();
  // As a user's is. It writes a line's end apart, and so has room for only a part of the last.
  termios cooked{};
  ::tcgetattr(terminal.far.get(), &cooked);
  cooked.c_oflag = OPOST | ONLCR;
  ::tcsetattr(terminal.far.get(), TCSANOW, &cooked);
  const auto logger = ioloop::diagnostics::make_logger("test", terminal.far.get());
  logger->set_pattern("%v");
  const std::string line(2999, 'x');
  for (int i = 0; i < 1000; ++i) {
    logger->info(line);
  }
  expect_to_read(terminal.near, line + "\r\n" + line + "\r\n");
}

TEST(PatientWrite, GivesUpOnAPipeThatHasNoRoomAfterAll) {
  const test::Ends pipe = test::make_pipe();
  // Each of these takes a page of the pipe, which is then full though it holds almost nothing.
  const FileDescriptor file(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  while (::splice(file.get(), nullptr, pipe.far.get(), nullptr, 1, SPLICE_F_NONBLOCK) == 1) {
  }
  EXPECT_EQ(write_whole(pipe.far.get(), "line\n", {.patience = 10ms}), 0U);
}

}  // namespace
}  // namespace patient_write_test
