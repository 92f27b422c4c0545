ioloop_add_library(ioloop_diagnostics diagnostics
  src/capture/call_number.cpp
  src/capture/finish_call.cpp
  src/capture/interrupted_call.cpp
  src/capture/libunwind.cpp
  src/capture/memory.cpp
  src/capture/program_call.cpp
  src/capture/short_transfer.cpp
  src/capture/thread_clock.cpp
  src/capture/unwinder.cpp
  src/descriptor_table.cpp
  src/file_descriptor.cpp
  src/fork.cpp
  src/history/flame.cpp
  src/history/ledger.cpp
  src/history/stall_history.cpp
  src/history/stall_profile.cpp
  src/logging.cpp
  src/metrics/histogram.cpp
  src/metrics/loop_meter.cpp
  src/patient_write.cpp
  src/peer.cpp
  src/report/actions.cpp
  src/report/blame.cpp
  src/report/courier.cpp
  src/report/json.cpp
  src/report/patrol.cpp
  src/report/probe.cpp
  src/report/recorder.cpp
  src/report/reporter.cpp
  src/report/sampler.cpp
  src/report/site.cpp
  src/report/stall_log.cpp
  src/report/system_call_name.cpp
  src/report/wording.cpp
  src/signal_status.cpp
  src/symbols/compile_unit.cpp
  src/symbols/debug_names.cpp
  src/symbols/elf_layout.cpp
  src/symbols/mapping.cpp
  src/symbols/module_symbols.cpp
  src/symbols/spare_memory.cpp
  src/symbols/symbolizer.cpp
  src/trigger/alternate_stack.cpp
  src/trigger/disposition.cpp
  src/trigger/handler_stack.cpp
  src/trigger/libc_wrappers.cpp
  src/trigger/process_alarm.cpp
  src/trigger/sample_signal.cpp
  src/trigger/side_stack.cpp
  src/trigger/thread_timer.cpp
  src/trigger/timer_signal.cpp
  src/watch.cpp
  src/watchdog.cpp)

target_link_libraries(ioloop_diagnostics
  PUBLIC spdlog::spdlog Threads::Threads
  PRIVATE ioloop_dw $<BUILD_INTERFACE:ioloop_unwind> $<BUILD_INTERFACE:ioloop_json>)

# Its wrappers must be found before the C library, even if the program names nothing in it.
if(BUILD_SHARED_LIBS)
  target_link_options(ioloop_diagnostics INTERFACE
    LINKER:--push-state,--no-as-needed,$<TARGET_FILE:ioloop::diagnostics>,--pop-state)
endif()

# Binds our calls at load time however the program is linked, so that the signal handler never
# enters the dynamic linker.
target_compile_options(ioloop_diagnostics PRIVATE -fno-plt)

# As one file, so that spdlog's templates are compiled once. ioloop-watch leaves the wrappers out.
set_target_properties(ioloop_diagnostics PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
get_target_property(sources ioloop_diagnostics SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP all)
set_source_files_properties(src/trigger/libc_wrappers.cpp PROPERTIES UNITY_GROUP libc_wrappers)

find_file(IOLOOP_SYSTEM_CALL_HEADER asm/unistd_64.h
  PATHS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED)
file(STRINGS ${IOLOOP_SYSTEM_CALL_HEADER} calls REGEX "^#define __NR_")
list(TRANSFORM calls REPLACE "#define __NR_([^ ]+) ([0-9]+)" "case \\2: return \"\\1\"")
list(JOIN calls ";\n" calls)
file(CONFIGURE OUTPUT system_call_names.inc CONTENT "${calls};\n")
target_include_directories(ioloop_diagnostics PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(IOLOOP_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
