ioloop_add_tests(diagnostics_test
  actions_test.cpp
  alarm_test.cpp
  blocking_calls_test.cpp
  call_number_test.cpp
  coexistence_test.cpp
  finished_call_test.cpp
  glibc_stubs.cpp
  history_test.cpp
  json_test.cpp
  metrics_test.cpp
  patient_write_test.cpp
  report_test.cpp
  sampling_test.cpp
  settings_test.cpp
  signal_status_test.cpp
  stall_log_test.cpp
  stress_test.cpp
  symbols_test.cpp
  task_report_test.cpp)
target_include_directories(diagnostics_test PRIVATE ${PROJECT_SOURCE_DIR}/diagnostics/src)
target_link_libraries(diagnostics_test PRIVATE ioloop_json)

# Libraries that the tests load, strip and replace.
add_library(test_plugin MODULE plugin.cpp)
target_compile_options(test_plugin PRIVATE -g)
target_link_options(test_plugin PRIVATE LINKER:--build-id)
add_library(test_plugin_without_tables MODULE plugin.cpp)
target_compile_options(test_plugin_without_tables PRIVATE
  -g0 -fno-asynchronous-unwind-tables -fno-exceptions -fomit-frame-pointer)
add_dependencies(diagnostics_test test_plugin test_plugin_without_tables)
target_compile_definitions(diagnostics_test PRIVATE
  PLUGIN="$<TARGET_FILE:test_plugin>"
  PLUGIN_WITHOUT_TABLES="$<TARGET_FILE:test_plugin_without_tables>")
