add_compile_options(${lines_only})

ioloop_add_tests(ioloop_test
  asio_test.cpp
  busy_poll_test.cpp
  callbacks_test.cpp
  exceptions_test.cpp
  executor_jobs_test.cpp
  fork_processes_test.cpp
  handlers_test.cpp
  locks_test.cpp
  memory_test.cpp
  ownership_test.cpp
  periodic_callback_test.cpp
  signals_test.cpp
  subprocess_test.cpp
  tasks_test.cpp
  timer_wheel_test.cpp
  timers_test.cpp)
target_include_directories(ioloop_test PRIVATE ${PROJECT_SOURCE_DIR}/ioloop/src)

# On its own, because it replaces operator new.
ioloop_add_tests(allocation_test allocation_test.cpp)
target_link_options(allocation_test PRIVATE LINKER:--wrap=_Znwm)
