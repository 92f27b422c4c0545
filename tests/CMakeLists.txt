ioloop_require_package(GTest "libgtest-dev libgmock-dev")
include(GoogleTest)
include(sanitizers.cmake)

# The tests read their own stacks, whatever the build type, but not where variables are kept.
add_compile_options(-g $<$<NOT:$<CONFIG:Debug>>:-fno-var-tracking>)
set(lines_only $<$<NOT:$<CONFIG:Debug>>:-g1>)

# Compiles a target as one file, and so the templates of Asio and gmock only once. That is why a file
# of tests has a namespace of its own.
function(compile_as_one target)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    # GCC then takes each source for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

add_library(test_support STATIC
  support/allocations.cpp support/captured_log.cpp support/system.cpp support/watched.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC ioloop::ioloop GTest::gmock GTest::gtest_main)
compile_as_one(test_support)
# Only a program that asks for it is to have its operator new replaced.
set_source_files_properties(support/allocations.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS $<$<BOOL:${sanitizer}>:SANITIZED>)

find_package(OpenSSL 3 REQUIRED)
add_library(net_test_support STATIC support/certificates.cpp support/stream_test.cpp)
target_link_libraries(net_test_support PUBLIC test_support ioloop::net OpenSSL::SSL)
target_compile_options(net_test_support PRIVATE -O1 ${lines_only})
compile_as_one(net_test_support)

# Each test runs in a process of its own, and so on a main thread with fresh signals.
function(ioloop_add_tests target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE test_support)
  compile_as_one(${target})
  list(JOIN skipped_tests : patterns)
  gtest_discover_tests(${target} TEST_FILTER "-${patterns}"
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

add_subdirectory(diagnostics)
# Those read optimised stacks. The rest build in a third of the time without optimisation.
add_compile_options(-O0)
add_subdirectory(ioloop)
add_subdirectory(net)
# The threaded parts are all tested above.
if(sanitizer STREQUAL "thread")
  return()
endif()
add_subdirectory(programs)
add_subdirectory(models)
add_subdirectory(fuzz)
add_subdirectory(faults)
add_subdirectory(soak)
add_subdirectory(adoption)
if(IOLOOP_TIDY_INCLUDE_DIR)
  add_subdirectory(lint)
endif()
