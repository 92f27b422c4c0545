#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <thread>

#include <spdlog/fmt/fmt.h>

#include "support/loop_test.hpp"
#include "support/soft_limit.hpp"
#include "support/system.hpp"
#include "support/watched.hpp"
#include "symbols/mapping.hpp"
#include "symbols/spare_memory.hpp"

namespace symbols_test {
namespace {

namespace fs = std::filesystem;
using ioloop::StallReport;
using ioloop::diagnostics::Frame;
using ioloop::diagnostics::StackGap;
using testing::HasSubstr;

struct Request {
  const test::Watched* watched;
};

constexpr int inner_line = __LINE__ + 2;
[[gnu::always_inline]] inline void inner(const Request& request, int /*id*/) {
  request.watched->compute();
}

constexpr int outer_line = __LINE__ + 2;
[[gnu::noinline]] void outer(Request& request) {
  inner(request, 1);
  request.watched = nullptr;
}

[[gnu::noinline]] void recurse(const test::Watched& watched, int depth) {
  depth == 0 ? watched.compute() : recurse(watched, depth - 1);
  asm volatile("");
}

std::string output_of(const std::string& command) {
  std::FILE* shell = ::popen(command.c_str(), "re");
  const std::string text = test::read_to_end(ioloop::FileDescriptor(::dup(::fileno(shell))));
  EXPECT_EQ(::pclose(shell), 0) << command;
  return text;
}

class Symbols : public testing::Test, public test::Watched {
 protected:
  Symbols() {
    fs::create_directory(folder);
    fs::copy_file(PLUGIN, plugin);
  }
  ~Symbols() override { fs::remove_all(folder); }

  void shell(const std::string& command) const {
    output_of("cd '" + folder.string() + "' && " + command);
  }

  // The frame of the library at `path`, in a stall that passes through it.
  Frame plugin_frame(const fs::path& path, const std::function<void()>& once_loaded = [] {}) {
    const std::unique_ptr<void, int (*)(void*)> library(::dlopen(path.c_str(), RTLD_NOW),
                                                        ::dlclose);
    auto* call =
        reinterpret_cast<int (*)(void (*)(void*), void*)>(::dlsym(library.get(), "plugin_call"));
    once_loaded();
    const auto work = [](void* self) { static_cast<Symbols*>(self)->compute(); };
    const StallReport report = stall([&] { plugin_line = call(work, this); });
    const auto frame = std::ranges::find(
        report.stack, (fs::canonical(path.parent_path()) / path.filename()).string(),
        &Frame::module);
    return frame == report.stack.end() ? Frame{} : *frame;
  }

  const fs::path folder =
      fs::temp_directory_path() / ("ioloop symbols " + std::to_string(::getpid()));
  const fs::path plugin = folder / "plugin.so";
  int plugin_line = 0;
};

TEST_F(Symbols, GiveFunctionFileAndLineOfInlinedCallsAndLambdas) {
  Request request{};
  const int lambda_line = __LINE__ + 3;
  const StallReport report = stall([&] {
    request.watched = this;
    outer(request);
    EXPECT_EQ(request.watched, nullptr);
  });
  const Frame* frame = report.culprit();
  ASSERT_NE(frame, nullptr);
  EXPECT_EQ(to_string(frame[1]),
            "symbols_test::(anonymous namespace)::inner("
            "symbols_test::(anonymous namespace)::Request const&, int) at " +
                test::place(inner_line) + " [inlined]");
  EXPECT_THAT(to_string(frame[2]),
              testing::StartsWith("symbols_test::(anonymous namespace)::outer("));
  EXPECT_THAT(to_string(frame[2]), testing::EndsWith(") at " + test::place(outer_line)));
  EXPECT_THAT(to_string(frame[3]), HasSubstr("::operator()()"));
  EXPECT_EQ(frame[3].line, lambda_line);
  EXPECT_TRUE(fs::equivalent(frame[3].file, __FILE__));
}

TEST_F(Symbols, WithoutDebugDataGiveWhatAddr2lineNeeds) {
  shell("strip plugin.so");
  const Frame frame = plugin_frame(plugin);
  EXPECT_THAT(
      to_string(frame),
      testing::MatchesRegex(R"(plugin_call \(plugin.so\+0x[0-9a-f]+, build id [0-9a-f]{40}\))"));
  EXPECT_THAT(output_of("readelf -n '" PLUGIN "'"), HasSubstr("Build ID: " + frame.build_id));
  const std::string command = fmt::format("addr2line -e '{}' {:x}", PLUGIN, frame.offset);
  EXPECT_THAT(output_of(command), HasSubstr("plugin.cpp:" + std::to_string(plugin_line)));
}

TEST_F(Symbols, ComeFromASeparateDebugFile) {
  shell(
      "objcopy --only-keep-debug plugin.so plugin.debug && strip plugin.so && "
      "objcopy --add-gnu-debuglink=plugin.debug plugin.so");
  const Frame frame = plugin_frame(plugin);
  EXPECT_EQ(to_string(frame), "plugin_call at plugin.cpp:" + std::to_string(plugin_line));
}

TEST_F(Symbols, NeverComeFromAFileThatReplacedTheLoadedOne) {
  const Frame original = plugin_frame(PLUGIN);
  const Frame frame = plugin_frame(plugin, [&] {
    fs::remove(plugin);
    fs::copy_file(PLUGIN_WITHOUT_TABLES, plugin);
  });
  EXPECT_EQ(frame.build_id, original.build_id);
  EXPECT_EQ(frame.offset, original.offset);
  EXPECT_NE(plugin_frame(plugin).build_id, original.build_id);
}

TEST(MappedFiles, OpenTheProgramAgainAndAgainOnceItsFileIsGone) {
  ioloop::diagnostics::MappedFiles files;
  ioloop::diagnostics::Mapping program;
  program.path = fs::read_symlink("/proc/self/exe");
  program.deleted = true;
  EXPECT_TRUE(files.open(program));
  EXPECT_TRUE(files.open(program));
}

TEST_F(Symbols, NeedNoFreeDescriptorAndComeBackWholeWhenThereIsOne) {
  const StallReport short_of_them = stall([&] {
    const test::SoftLimit none(RLIMIT_NOFILE, 0);
    sleep();
  });
  EXPECT_THAT(to_string(short_of_them), HasSubstr("guilty line: shared_list.hpp"));
  EXPECT_NE(short_of_them.stack.at(0).build_id, "");
  EXPECT_THAT(to_string(stall([&] { sleep(); })), HasSubstr("pthread_cond_"));
}

// What is already in use must tip the balance, for a file that alone would just fit.
void expect_used_memory_to_count() {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = std::min(limit.rlim_max, rlim_t{1} << 60);
  ::setrlimit(RLIMIT_AS, &limit);
  EXPECT_FALSE(ioloop::diagnostics::has_memory_for_symbols((limit.rlim_cur - (64 << 20)) / 4));
}

TEST_F(Symbols, AreFoundAfterTheMainThreadHasEnded) {
  const auto go_on_alone = [] {
    test::wait_until([] { return test::thread_status(::getpid(), "State").starts_with('Z'); });
    test::Watched alone;
    EXPECT_THAT(to_string(alone.stall([&] { alone.compute(); })),
                HasSubstr("guilty line: watched.cpp"));
    expect_used_memory_to_count();
    ::_exit(HasFailure() ? 1 : 0);
  };
  const int status = test::run_in_child([&] {
    std::thread(go_on_alone).detach();
    ::syscall(SYS_exit, 2);  // pthread_exit would unwind into GoogleTest.
  });
  EXPECT_EQ(status, 0);
}

TEST_F(Symbols, NeverBlameWhoeverStartedTheLoop) {
  loop.add_callback([&] { loop.stop(); });
  std::signal(SIGUSR1, [](int) {});
  const std::jthread waker([&, thread = ::gettid()](const std::stop_token& done) {
    for (stalls.wait_for(0); !done.stop_requested(); std::this_thread::sleep_for(threshold)) {
      ::tgkill(::getpid(), thread, SIGUSR1);
    }
  });
  loop.add_callback(::pause);
  loop.start();
  EXPECT_EQ(stalls.wait_for(0).culprit(), nullptr);
}

TEST(Blame, GoesByAFunctionsOwnScopeAndNotItsReturnType) {
  const auto is_users = [](const char* function) {
    return is_user_code(Frame{function, "", 0, false, "/srv/app", 0, ""});
  };
  EXPECT_TRUE(is_users("std::vector<int, std::allocator<int> > load_all<int>(int)"));
  EXPECT_TRUE(is_users("asio::awaitable<void> (anonymous namespace)::serve<int>(std::string)"));
  EXPECT_TRUE(is_users("main::{lambda(std::string const&)#1}::operator()(std::string) const"));
  EXPECT_FALSE(is_users("void std::sort<int*>(int*, int*)"));
  EXPECT_FALSE(
      is_users("void ioloop::detail::call_visibly<main::{lambda()#1}>(main::{lambda()#1}&)"));
}

TEST_F(Symbols, SurviveAFrameWithNoUnwindData) {
  EXPECT_EQ(plugin_frame(PLUGIN_WITHOUT_TABLES).function, "plugin_call");
}

TEST_F(Symbols, SurviveGeneratedCodeWithAWildFramePointer) {
  // push %rbp; mov $8, %ebp; 1: cmpb $0, (%rdi); je 1b; pop %rbp; ret
  constexpr std::array<std::uint8_t, 13> code{0x55, 0xbd, 8,    0,    0,    0,   0x80,
                                              0x3f, 0,    0x74, 0xfb, 0x5d, 0xc3};
  constexpr std::size_t margin = 16;
  void* page = ::mmap(nullptr, margin + code.size(), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  // UBSan reads the bytes before a function that is called through a pointer.
  void* start = std::memcpy(static_cast<char*>(page) + margin, code.data(), code.size());
  const StallReport report = stall([&] { reinterpret_cast<void (*)(void*)>(start)(&reported); });
  EXPECT_THAT(to_string(report), HasSubstr("#0 ?? (0x"));
}

TEST_F(Symbols, FollowTheStackThroughTheProgramsSignalHandler) {
  static const Watched* self = nullptr;
  self = this;
  std::signal(SIGUSR1, [](int) { self->compute(); });  // NOLINT(bugprone-signal-handler)
  const int line = __LINE__ + 1;
  const StallReport report = stall([] { EXPECT_EQ(std::raise(SIGUSR1), 0); });
  EXPECT_THAT(to_string(report), HasSubstr("() at " + test::place(line)));
}

TEST_F(Symbols, SayWhenTheStackIsCutShort) {
  const StallReport report = stall([&] { recurse(*this, 200); });
  EXPECT_EQ(report.gap, StackGap::too_deep);
  EXPECT_THAT(to_string(report), testing::EndsWith("the stack is deeper than a report holds"));
}

TEST_F(Symbols, InASandboxAreOneFrameAndTheReasonAndCallsAreStillFinished) {
  std::array<sock_filter, 4> rules{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_process_vm_readv},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const int status = test::run_in_child([&] {
    const sock_fprog filter{rules.size(), rules.data()};
    ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    test::Watched sandboxed;
    const StallReport report = sandboxed.stall([] { EXPECT_EQ(::usleep(200'000), 0); });
    EXPECT_THAT(to_string(report),
                testing::ContainsRegex("nanosleep[^#]*#0 [^#]*process_vm_readv is refused"));
  });
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace symbols_test
