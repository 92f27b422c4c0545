// The functions that blocking_calls.hpp declares.

asm(R"(
  .pushsection .text
call_directly:
  push %rbx
  mov %rcx, %r10
  mov 16(%rsp), %rax
  syscall
  pop %rbx
  ret

  .macro pass_to_stub number
  mov \number, %rsi
  mov %rcx, %r9
  mov %rdx, %r8
  mov %rdi, %rdx
  mov %r11, %rcx
  call cancellation_stub
  .endm

call_by_stub:
  .cfi_startproc
  mov %rsi, %r11
  push %r9
  .cfi_adjust_cfa_offset 8
  push %r8
  .cfi_adjust_cfa_offset 8
  pass_to_stub 24(%rsp)
  add $16, %rsp
  .cfi_adjust_cfa_offset -16
  ret
  .cfi_endproc

call_by_stub_with_frame_pointer:
  push %rbp
  mov %rsp, %rbp
  mov %rsi, %r11
  push %r9
  push %r8
  pass_to_stub 16(%rbp)
  leave
  ret

cancellation_stub:
  .cfi_startproc
  mov %rdi, %r11
  mov %rsi, %rax
  mov %rdx, %rdi
  mov %rcx, %rsi
  mov %r8, %rdx
  mov %r9, %r10
  mov 8(%rsp), %r8
  mov 16(%rsp), %r9
  mov %r11, 8(%rsp)
  syscall
  ret
  .cfi_endproc
  .popsection
)");
