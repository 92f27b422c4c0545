// Fibres and alternate stacks.

#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>

#include "watch_subject.hpp"

namespace subject {
namespace {

stack_t guarded_stack(std::size_t size) {
  constexpr std::size_t guard = 65536;
  auto* memory = static_cast<char*>(
      ::mmap(nullptr, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  check(::mprotect(memory, guard, PROT_NONE) == 0);
  return {.ss_sp = memory + guard, .ss_flags = 0, .ss_size = size};
}

void run_on_fibre(const stack_t& stack, void (*body)()) {
  ucontext_t caller{};
  ucontext_t fibre{};
  ::getcontext(&fibre);
  fibre.uc_stack = stack;
  fibre.uc_link = &caller;
  ::sigemptyset(&fibre.uc_sigmask);
  ::makecontext(&fibre, body, 0);
  ::swapcontext(&caller, &fibre);
}

void runs_small_fibres() {
  const stack_t stack = guarded_stack(2048);
  run_on_fibre(stack, [] { Epoll().stall_once(); });
  run_on_fibre(stack, compute);
  run_on_fibre(stack, [] { check(Epoll().wait() == 0 && Epoll().wait(80) == 0); });
}

std::atomic<const void*> handler_frame;
void note_frame() { handler_frame = __builtin_frame_address(0); }

bool handler_ran_on(const stack_t& stack) {
  return handler_frame >= stack.ss_sp &&
         handler_frame < static_cast<const char*>(stack.ss_sp) + stack.ss_size;
}

void handle_alarm(void (*handler)(int), int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  ::sigfillset(&action.sa_mask);
  ::sigaction(SIGALRM, &action, nullptr);
}

// `action` runs in a handler of the program's, while the watchdog's is finishing the call.
void interrupt_a_stall(void (*action)(), int flags = 0, useconds_t after = 80'000) {
  static std::atomic<void (*)()> pending;
  pending = action;
  handle_alarm(
      [](int) {
        if (auto* once = pending.exchange(nullptr)) {
          once();
          ::ualarm(10'000, 10'000);  // In case this has come before the sleep.
        }
      },
      flags);
  static Epoll epoll;
  epoll.wait();
  ::ualarm(after, 0);
  check(::sleep(30) > 0);
  ::ualarm(0, 0);
}

void has_alternate_stacks() {
  Epoll().wait();
  stack_t old{};
  const stack_t useless = guarded_stack(2048);
  check(::sigaltstack(nullptr, &old) == 0 && old.ss_flags == SS_DISABLE);
  const bool accepted = ::sigaltstack(&useless, nullptr) == 0;
  Epoll().stall_once();

  const stack_t small = guarded_stack(static_cast<std::size_t>(::sysconf(_SC_MINSIGSTKSZ)) + 1024);
  check(::sigaltstack(&small, &old) == 0 && (!accepted || old.ss_sp == useless.ss_sp));
  interrupt_a_stall(note_frame, SA_ONSTACK);
  check(handler_ran_on(small));
  const stack_t fibre = guarded_stack(32768);
  run_on_fibre(fibre, [] { interrupt_a_stall(note_frame); });
  check(handler_ran_on(fibre));

  // A stall in a handler that is on the alternate stack.
  const stack_t for_two = guarded_stack(2 * small.ss_size + 2048);
  check(::sigaltstack(&for_two, nullptr) == 0);
  struct sigaction stalls{};
  stalls.sa_handler = [](int) { Epoll().stall_once(); };
  stalls.sa_flags = SA_ONSTACK;
  check(::sigaction(SIGUSR1, &stalls, nullptr) == 0 && ::raise(SIGUSR1) == 0);
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  check(::sigaltstack(&none, &old) == 0 && old.ss_sp == for_two.ss_sp);
  runs_small_fibres();
}

// The child is not watched, but has inherited the watchdog's alternate stack.
void asks_for_its_stack_in_a_child() {
  Epoll().wait();
  const pid_t child = ::fork();
  if (child == 0) {
    stack_t inherited{};
    check(::sigaltstack(nullptr, &inherited) == 0 && inherited.ss_flags == SS_DISABLE);
    ::_exit(0);
  }
  int status = 0;
  check(::waitpid(child, &status, 0) == child && status == 0);
}

// For a threshold of 1 ms.
void leaves_handlers() {
  interrupt_a_stall([] { run_on_fibre(guarded_stack(2048), [] { Epoll().stall_once(); }); }, 0,
                    10'000);

  // Memory is not lost with each jump, nor the means to run small fibres.
  static sigjmp_buf out;
  for (int i = 0; i < 70; ++i) {
    if (sigsetjmp(out, 1) == 0) {
      interrupt_a_stall([] { ::siglongjmp(out, 1); }, 0, 5000);
    }
  }
  runs_small_fibres();
}

}  // namespace

Programs stack_programs() {
  return {
      {"runs-small-fibres", runs_small_fibres},
      {"has-alternate-stacks", has_alternate_stacks},
      {"asks-for-its-stack-in-a-child", asks_for_its_stack_in_a_child},
      {"leaves-handlers", leaves_handlers},
  };
}

}  // namespace subject
