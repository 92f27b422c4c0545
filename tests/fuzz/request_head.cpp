// The input is a request. llhttp reads its head, but the mending and most checks are our own.

#include <cstdlib>
#include <map>

#include "http/parser.hpp"
#include "http_grammar.hpp"
#include "target.hpp"

namespace fuzz {
namespace {

using ioloop::net::detail::method_named;
using ioloop::net::detail::RequestParser;

constexpr RequestParser::Limits head_limits{.target = 40, .head = 200, .headers = 6};

struct Head {
  int refusal = 0;
  // The rest is for one that is accepted.
  std::size_t size = 0;
  llhttp_method method{};
  std::string target{};
  std::vector<std::pair<std::string, std::string>> fields{};
  std::optional<std::uint64_t> body_size{};
  std::string derived{};

  friend bool operator==(const Head&, const Head&) = default;
};

Head parse_head(RequestParser& parser, Arrivals input) {
  parser.reset();
  const std::size_t all = input.left();
  while (!parser.has_head() && parser.refusal() == 0 && input.next()) {
    input.consume(parser.read_head(input.view()));
  }
  if (!parser.has_head() || parser.refusal() != 0) {
    return {parser.refusal()};
  }
  Head head{0, all - input.left(), parser.method()};
  parser.keep_head();
  input = {"", 1};
  head.target = parser.target();
  for (const RequestParser::Field& field : parser.fields()) {
    head.fields.emplace_back(parser.text(field.name), parser.text(field.value));
  }
  head.body_size = parser.body().left();
  for (const std::string_view part : {parser.path(), parser.query(), parser.host()}) {
    head.derived.append(part).append("\n");
  }
  head.derived += std::to_string(parser.minor_version()) + (parser.keeps_alive() ? "k" : "") +
                  (parser.expects_continue() ? "c" : "");
  return head;
}

std::string lowered(std::string text) {
  for (char& c : text) {
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return text;
}

void check_framing(const Head& head) {
  std::vector<std::optional<std::uint64_t>> framings;
  for (const auto& [name, value] : head.fields) {
    if (lowered(name) == "content-length") {
      require(!value.empty() && value.find_first_not_of("0123456789") == std::string::npos,
              "a length is digits");
      framings.emplace_back(std::stoull(value));
    } else if (lowered(name) == "transfer-encoding") {
      require(lowered(value) == "chunked", "the only coding is chunked");
      framings.emplace_back();
    }
  }
  require(framings.size() <= 1, "a body is framed in one way");
  require(head.body_size == (framings.empty() ? 0 : framings.front()), "that way is used");
}

// A proxy that only splits lines must see the same request.
void check_against_lines(std::string_view text, const Head& head) {
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) {
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
  }
  require(text.ends_with('\n') && lines.size() == head.fields.size() + 3 &&
              lines[lines.size() - 2].empty(),
          "a head is a line, one for each field, and an empty one");
  require(method_named(lines[0].substr(0, lines[0].find(' '))) == head.method &&
              (lines[0].ends_with(" HTTP/1.1") || lines[0].ends_with(" HTTP/1.0")) &&
              std::ranges::all_of(lines[0], is_value_character),
          "the first line has the method and a version");
  require(std::ranges::all_of(head.target, [](char c) { return c > ' ' && c < '\x7F'; }),
          "a target is visible ASCII");
  for (std::size_t i = 0; i < head.fields.size(); ++i) {
    const std::string_view line = lines[i + 1];
    const auto& [name, value] = head.fields[i];
    require(is_field_line(line) && line.starts_with(name + ":") &&
                without_blanks(line.substr(name.size() + 1)) == value,
            "each field is what its line says");
  }
  require(head.size <= head_limits.head && head.target.size() <= head_limits.target &&
              head.fields.size() <= head_limits.headers,
          "the limits hold");
}

void check_head(std::string_view input) {
  // A connection skips these itself.
  input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
  RequestParser parser(head_limits);
  const Head whole = parse_head(parser, {input, Arrivals::whole});
  for (const std::size_t longest : {1U, 24U}) {
    const Head head = parse_head(parser, {input, longest});
    // A head that is both too long and malformed is refused for whichever shows first.
    const auto is_long = [](const Head& h) { return h.refusal == 414 || h.refusal == 431; };
    require(head == whole ||
                (head.refusal != 0 && whole.refusal != 0 && (is_long(head) || is_long(whole))),
            "a head is read the same however it is split");
  }
  if (whole.size > 0) {
    check_against_lines(input.substr(0, whole.size), whole);
    check_framing(whole);
  }
}

}  // namespace

Target request_head() {
  return {check_head,
          {"GET /a?b#c HTTP/1.1\r\nHost: h:1\r\nEmpty:\r\nConnection: close, x\t\r\n\r\nGET",
           "POST /\xC3\xA9 HTTP/1.0\nContent-Length: 12 \nConnection: keep-alive\n\n",
           "PUT http://h/ HTTP/1.1\r\nHost: g\r\nTransfer-Encoding: chunked\r\n\r\n",
           "PUT / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\n\r\n",
           "OPTIONS * HTTP/1.1\r\nHost: h\r\nUpgrade: a\r\nA: b\r\n c\r\n\r\n",
           "BREW / HTTP/1.1\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}};
}

}  // namespace fuzz
