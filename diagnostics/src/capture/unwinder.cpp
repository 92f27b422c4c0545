#include "capture/unwinder.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <new>

#include <ioloop/diagnostics/signal_block.hpp>

#include "capture/libunwind.hpp"
#include "fork.hpp"

namespace ioloop::diagnostics {

namespace {

// It is bounded because the fork may need a lock that the interrupted code holds.
constexpr std::chrono::milliseconds wait_for_fork{20};

}  // namespace

struct Unwinder::Accessors {
  static Unwinder& self(void* arg) { return *static_cast<Unwinder*>(arg); }

  static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t* info,
                            int need_unwind_info, void* arg) {
    // .eh_frame_hdr as linkers write it: version 1, a 32-bit pointer to .eh_frame, a 32-bit count,
    // and a sorted table of pairs of 32-bit offsets.
    struct Header {
      std::array<std::uint8_t, 4> encodings;
      std::int32_t frames;
      std::uint32_t entries;
    } header{};
    constexpr std::array<std::uint8_t, 4> usual{0x01, 0x1b, 0x03, 0x3b};

    dl_find_object module{};
    if (::_dl_find_object(reinterpret_cast<void*>(ip), &module) != 0) {
      return -UNW_ENOINFO;
    }
    const auto address = reinterpret_cast<std::uintptr_t>(module.dlfo_eh_frame);
    if (!self(arg).memory_.read(address, std::as_writable_bytes(std::span(&header, 1))) ||
        header.encodings != usual) {
      return -UNW_ENOINFO;
    }
    unw_dyn_info_t table{};
    table.start_ip = reinterpret_cast<unw_word_t>(module.dlfo_map_start);
    table.end_ip = reinterpret_cast<unw_word_t>(module.dlfo_map_end);
    table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
    table.u.rti.segbase = address;
    table.u.rti.table_data = address + sizeof header;
    table.u.rti.table_len = header.entries;  // In words, and an entry is one word.
    return self(arg).api_.search_unwind_table(space, ip, &table, info, need_unwind_info, arg);
  }

  static int access_mem(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value,
                        int write, void* arg) {
    return write == 0 &&
                   self(arg).memory_.read(address, std::as_writable_bytes(std::span(value, 1)))
               ? 0
               : -UNW_EINVAL;
  }

  static int access_reg(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value,
                        int write, void* arg) {
    const auto& registers = self(arg).registers_;
    if (write != 0 || number < 0 || number >= std::ssize(registers)) {
      return -UNW_EBADREG;
    }
    const auto& known = registers[static_cast<std::size_t>(number)];
    *value = known.value_or(0);
    return known ? 0 : -UNW_EBADREG;
  }

  static unw_accessors_t table() {
    unw_accessors_t accessors{};
    accessors.find_proc_info = find_proc_info;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
      return -UNW_ENOINFO;
    };
    accessors.access_mem = access_mem;
    accessors.access_reg = access_reg;
    accessors.access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int, void*) -> int {
      return -UNW_EBADREG;
    };
    return accessors;
  }
};

Unwinder::Unwinder() : api_(Libunwind::load()) {
  unw_accessors_t accessors = Accessors::table();
  space_ = api_.create_addr_space(&accessors, 0);
  if (space_ == nullptr) {
    throw std::bad_alloc();
  }
  // Signals get in between tries: a garbage collector that has stopped a thread in its fork may be
  // waiting for this one to answer.
  while (!warm_up()) {
  }
}

// libunwind sets itself up on first use, which must not be in a signal handler.
bool Unwinder::warm_up() noexcept {
  const SignalBlock no_handler;
  if (const ForkGate::Pass pass(capture_gate, wait_for_fork); pass) {
    api_.set_caching_policy(space_, UNW_CACHE_NONE);  // A cache would outlive an unloaded module.
  } else {
    return false;
  }
  ucontext_t here{};
  ::getcontext(&here);
  RawStack discarded;
  walk(here, {}, discarded);
  return discarded.gap != StackGap::fork_in_progress;
}

Unwinder::~Unwinder() { api_.destroy_addr_space(space_); }

void Unwinder::walk(const ucontext_t& context, AddressRange stack, RawStack& out) noexcept {
  constexpr std::array<int, 17> order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  const auto saved = [&](int name) {
    return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[name]);
  };
  std::ranges::transform(order, registers_.begin(), saved);
  // Below the stack pointer the stack need not be mapped; and a fibre is not on it at all.
  const std::uintptr_t sp = saved(REG_RSP);
  memory_.reset(stack.holds(sp) ? AddressRange{sp, stack.end} : AddressRange{});
  walk(out);
}

void Unwinder::walk(std::uintptr_t pc, std::uintptr_t sp, RawStack& out) noexcept {
  registers_.fill(std::nullopt);
  registers_[UNW_X86_64_RIP] = pc;
  registers_[UNW_X86_64_RSP] = sp;
  memory_.reset({});
  walk(out);
}

void Unwinder::walk(RawStack& out) noexcept {
  out.slots[0] = registers_[UNW_X86_64_RIP].value_or(0);
  out.size = 1;
  const ForkGate::Pass pass(capture_gate, wait_for_fork);
  out.gap = pass ? follow_callers(out) : StackGap::fork_in_progress;
  if (memory_.refused()) {
    // Without unwind tables, any further frame is a guess.
    out.size = 1;
    out.gap = StackGap::memory_refused;
  }
}

StackGap Unwinder::follow_callers(RawStack& out) noexcept {
  unw_cursor_t cursor;
  if (api_.init_remote(&cursor, space_, this) < 0) {
    return StackGap::cannot_unwind;
  }
  while (true) {
    const int stepped = api_.step(&cursor);
    unw_word_t pc = 0;
    if (stepped < 0 || api_.get_reg(&cursor, UNW_REG_IP, &pc) < 0) {
      return StackGap::cannot_unwind;
    }
    if (stepped == 0 || pc == 0) {
      return StackGap::none;
    }
    if (out.size == out.slots.size()) {
      return StackGap::too_deep;
    }
    // A return address belongs to the instruction after the call, unless a signal put it there.
    out.slots[out.size++] = api_.is_signal_frame(&cursor) > 0 ? pc : pc - 1;
  }
}

}  // namespace ioloop::diagnostics
