# What runs while time is taken.
add_library(latency_engine OBJECT
  asio_adapter.cpp
  callback_probes.cpp
  generator.cpp
  interrupt.cpp
  ioloop_adapter.cpp
  programme.cpp
  round.cpp
  samples.cpp
  socket_probes.cpp)
target_include_directories(latency_engine PUBLIC ..)
target_link_libraries(latency_engine PUBLIC ioloop::ioloop)
target_compile_definitions(latency_engine PRIVATE IOLOOP_VERSION="${PROJECT_VERSION}")

foreach(peer uv ev)
  find_path(IOLOOP_${peer}_INCLUDE_DIR ${peer}.h)
  find_library(IOLOOP_${peer}_LIBRARY ${peer})
  if(IOLOOP_${peer}_INCLUDE_DIR AND IOLOOP_${peer}_LIBRARY)
    string(TOUPPER IOLOOP_HAS_LIB${peer} found)
    target_sources(latency_engine PRIVATE lib${peer}_adapter.cpp)
    target_compile_definitions(latency_engine PRIVATE ${found})
    target_include_directories(latency_engine SYSTEM PRIVATE ${IOLOOP_${peer}_INCLUDE_DIR})
    target_link_libraries(latency_engine PUBLIC ${IOLOOP_${peer}_LIBRARY})
  else()
    message(STATUS "ioloop-latency --peers will lack lib${peer}, which was not found")
  endif()
endforeach()

ioloop_require_package(CLI11 libcli11-dev)
add_executable(ioloop-latency
  flags.cpp
  json_report.cpp
  machine.cpp
  main.cpp
  notes.cpp
  plot.cpp
  quantities.cpp
  text_report.cpp)
target_include_directories(ioloop-latency PRIVATE ${PROJECT_SOURCE_DIR}/diagnostics/tools)
target_link_libraries(ioloop-latency PRIVATE latency_engine CLI11::CLI11 ioloop_json)
# Optimising the flags and reports would only slow the build.
target_compile_options(ioloop-latency PRIVATE -Og -g1)
# Each as one file, so that the libraries' headers are read once.
set_target_properties(latency_engine ioloop-latency PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ioloop-latency PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS ioloop-latency)

if(IOLOOP_BUILD_TESTS)
  function(add_latency_test name suite)
    add_test(NAME Programs.IoloopLatency${name}
      COMMAND /usr/bin/python3 ${PROJECT_SOURCE_DIR}/tests/programs/latency.py
              $<TARGET_FILE:ioloop-latency> ${suite})
  endfunction()
  add_latency_test(ShowsAStallOnEveryPath Stalls)
  add_latency_test(SaysWhatSpoilsAResult Honesty)
  add_latency_test(TakesFlagsAndWritesReports Command)
endif()
