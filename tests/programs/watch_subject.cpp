#include "watch_subject.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

namespace subject {

using namespace std::chrono_literals;

void check(bool holds, std::source_location where) {
  if (!holds) {
    std::printf("the check at line %u failed\n", where.line());
    std::fflush(stdout);
    std::abort();
  }
}

void stall(std::chrono::microseconds time) {
  const auto start = Clock::now();
  const int result = ::usleep(static_cast<useconds_t>(time.count()));  // guilty
  check(result == 0 && Clock::now() - start >= time);
}

[[gnu::noinline]] void compute() {
  for (const auto start = Clock::now(); Clock::now() - start < 150ms;) {
  }
}

}  // namespace subject

int main(int argc, char** argv) try {
  subject::Programs programs = subject::loop_programs();
  programs.merge(subject::process_programs());
  programs.merge(subject::signal_programs());
  programs.merge(subject::stack_programs());
  const auto program = programs.find(argc == 2 ? argv[1] : "");
  subject::check(program != programs.end());
  program->second();
} catch (const std::exception&) {
  return 1;
}
