#include <random>

#include <ioloop/net/websocket_message.hpp>

#include "support/stream_test.hpp"
#include "support/websocket_frames.hpp"
#include "websocket/frame_parser.hpp"

namespace websocket_parser_test {
namespace {

using namespace std::string_literals;
using namespace test::ws;  // NOLINT(google-build-using-namespace)
namespace net = ioloop::net;
using net::detail::FrameParser;
using test::pattern;
using testing::ElementsAre;
using Strings = std::vector<std::string>;

Strings parse(std::string_view bytes, std::size_t step, std::size_t max_in_place = SIZE_MAX) {
  using Kind = FrameParser::Event::Kind;
  FrameParser parser(100'000);
  parser.set_max_in_place(max_in_place);
  Strings events;
  std::string buffer;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    buffer += bytes.substr(at, step);
    std::span<char> input(buffer);
    for (auto event = parser.next(input); event.kind != Kind::need_more;
         event = parser.next(input)) {
      if (event.kind == Kind::violation) {
        events.push_back(std::to_string(event.code));
        return events;
      }
      const std::array names{"", "", "text ", "binary ", "ping ", "pong ", "close "};
      events.push_back(names.at(static_cast<std::size_t>(event.kind)) +
                       (event.code != 0 ? std::to_string(event.code) : "") +
                       std::string(event.data));
    }
    buffer.erase(0, buffer.size() - input.size());
  }
  return events;
}

/// The events, which must be the same however the bytes are split.
Strings parse(const std::string& bytes) {
  const Strings whole = parse(bytes, bytes.size());
  for (const std::size_t step : {1U, 2U, 3U, 7U, 17U, 1001U}) {
    EXPECT_EQ(parse(bytes, step), whole) << step;
    EXPECT_EQ(parse(bytes, step, 4), whole) << step;
  }
  return whole;
}

TEST(FrameParser, ReadsTheRfcsExample) {
  EXPECT_THAT(parse("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), ElementsAre("text Hello"));
}

TEST(FrameParser, ReadsEachFormOfLength) {
  for (const std::size_t size : {0U, 1U, 125U, 126U, 65535U, 65536U, 100'000U}) {
    EXPECT_THAT(parse(frame(binary, pattern(size)) + frame(ping)),
                ElementsAre("binary " + pattern(size), "ping "));
  }
}

TEST(FrameParser, JoinsFragmentsAroundControlFrames) {
  EXPECT_THAT(
      parse(frame(first_text, "a\xE2") + frame(ping, "\xFF") + frame(more) + frame(more, "\x82") +
            frame(pong, "q") + frame(last, "\xAC") + frame(first_binary) + frame(last, "\xFF") +
            frame(first_text, "b") + frame(last) + frame(bye)),
      ElementsAre("ping \xFF", "pong q", "text a€", "binary \xFF", "text b", "close 1005"));
}

TEST(FrameParser, RefusesBadFraming) {
  const std::string mask(key);
  for (const std::string& bad :
       {"\x81\x01"s, frame(0xC1), frame(0xA1), frame(0x91), frame(0x83), frame(0x8B), frame(0x09),
        frame(last), frame(first_text) + frame(text), header(ping, 126), frame(bye, "\x03"),
        "\x82\xFE" + big_endian(125, 2) + mask, "\x82\xFF" + big_endian(65535, 8) + mask,
        header(binary, std::uint64_t{1} << 63)}) {
    EXPECT_THAT(parse(bad), ElementsAre("1002")) << testing::PrintToString(bad);
  }
}

TEST(FrameParser, ChecksCloseCodesAndReasons) {
  for (const unsigned code : {1000U, 1003U, 1007U, 1014U, 3000U, 4999U}) {
    EXPECT_THAT(parse(close_frame(code, "é")), ElementsAre("close " + std::to_string(code) + "é"));
  }
  for (const unsigned code : {0U, 999U, 1004U, 1005U, 1006U, 1015U, 2999U, 5000U, 65535U}) {
    EXPECT_THAT(parse(close_frame(code)), ElementsAre("1002"));
  }
  EXPECT_THAT(parse(close_frame(1000, "\xC3")), ElementsAre("1007"));
}

TEST(FrameParser, RefusesBadTextBeforeItsFrameEnds) {
  for (const char* bad : {"\x80", "\xC0", "\xC1", "\xC2z", "\xE0\x9F", "\xED\xA0", "\xF0\x8F",
                          "\xF4\x90", "\xF5", "\xFF"}) {
    for (std::size_t before = 0; before < 36; ++before) {
      std::string bytes = frame(text, pattern(before) + bad + "z");
      bytes.pop_back();
      EXPECT_THAT(parse(bytes), ElementsAre("1007"));
    }
  }
  EXPECT_THAT(parse(frame(first_text, "\xE2\x82") + frame(last)), ElementsAre("1007"));
  EXPECT_TRUE(net::is_utf8("\0\x7F\u0080\u07FF\u0800\uD7FF\uE000\uFFFF\U00010000\U0010FFFF"s));
}

TEST(FrameParser, RefusesALongMessageFromItsHeader) {
  EXPECT_THAT(parse(header(binary, 100'001)), ElementsAre("1009"));
  EXPECT_THAT(parse(frame(first_text, "a") + header(more, 100'000)), ElementsAre("1009"));
  EXPECT_THAT(parse(frame(first_text, "a") + header(last, INT64_MAX)), ElementsAre("1009"));
}

TEST(FrameParser, LeavesAWholeMessageWhereItLies) {
  std::string bytes = frame(text, "hello");
  std::span<char> input(bytes);
  EXPECT_EQ(static_cast<const void*>(FrameParser(5).next(input).data.data()), &bytes[6]);
}

TEST(FrameParser, ReadsDamagedInputTheSameHoweverItIsSplit) {
  const std::string good = frame(first_text, "añb") + frame(ping, "p") + frame(last, "€") +
                           frame(binary, pattern(130)) + frame(text, "x") + close_frame(1000, "r");
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = good;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    char& early = bytes[random() % 30];
    early = static_cast<char>(early ^ (1 << random() % 8));
    parse(bytes);
  }
}

}  // namespace
}  // namespace websocket_parser_test
