ioloop_add_tests(ioloop_test
  callbacks_test.cpp
  exceptions_test.cpp
  handlers_test.cpp
  ownership_test.cpp
  periodic_callback_test.cpp
  timer_wheel_test.cpp
  timers_test.cpp)
target_include_directories(ioloop_test PRIVATE ${PROJECT_SOURCE_DIR}/ioloop/src)

# On its own, because it replaces operator new.
ioloop_add_tests(allocation_test allocation_test.cpp)
