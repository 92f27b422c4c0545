#include <sys/syscall.h>

#include <vector>

#include <gtest/gtest.h>

#include "capture/interrupted_call.hpp"

namespace {

std::optional<long> number_after(std::vector<std::uint8_t> code) {
  code.insert(code.begin(), 8, 0x90);  // nop
  return ioloop::diagnostics::decode_call_number(code);
}

TEST(CallNumber, IsReadFromTheLoadBeforeTheCall) {
  EXPECT_EQ(number_after({0xb8, 0x0f, 0x01, 0, 0}), SYS_ppoll);  // mov $271, %eax
  EXPECT_EQ(number_after({0x31, 0xc0}), SYS_read);               // xor %eax, %eax
  // mov 0x48(%rsp), %edi; mov $7, %eax
  EXPECT_EQ(number_after({0x8b, 0x7c, 0x24, 0x48, 0xb8, 7, 0, 0, 0}), SYS_poll);
}

TEST(CallNumber, IsReadPastLoadsOfOtherRegisters) {
  // mov $45, %eax; mov 0x10(%rsp), %rdx; mov %ebx, %edi; xor %r8d, %r8d
  EXPECT_EQ(
      number_after({0xb8, 45, 0, 0, 0, 0x48, 0x8b, 0x54, 0x24, 0x10, 0x89, 0xdf, 0x45, 0x31, 0xc0}),
      SYS_recvfrom);
}

TEST(CallNumber, IsUnknownUnlessCertain) {
  EXPECT_EQ(number_after({0x48, 0x89, 0xf8}), std::nullopt);              // mov %rdi, %rax
  EXPECT_EQ(number_after({0x45, 0x31, 0xc0}), std::nullopt);              // xor %r8d, %r8d
  EXPECT_EQ(number_after({0x41, 0xb8, 8, 0, 0, 0}), std::nullopt);        // mov $8, %r8d
  EXPECT_EQ(number_after({0xb8, 7, 0, 0, 0, 0x89, 0xd8}), std::nullopt);  // then mov %ebx, %eax
  EXPECT_EQ(number_after({0xb8, 7, 0, 0, 0, 0xff, 0xd3}), std::nullopt);  // then call *%rbx
  // then mov 8(%rsp), %eax
  EXPECT_EQ(number_after({0xb8, 7, 0, 0, 0, 0x8b, 0x44, 0x24, 8}), std::nullopt);
}

}  // namespace
