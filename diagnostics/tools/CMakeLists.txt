ioloop_require_package(CLI11 libcli11-dev)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

add_executable(ioloop-signals ioloop_signals.cpp)
add_executable(ioloop-watch watch/launch.cpp watch/lookout.cpp watch/main.cpp watch/program.cpp)
foreach(tool ioloop-signals ioloop-watch)
  target_link_libraries(${tool} PRIVATE ioloop::diagnostics CLI11::CLI11)
  set_target_properties(${tool} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS ${tool})
endforeach()

# The library that ioloop-watch preloads. It has its own hidden copies of the watchdog, spdlog, fmt
# and the C++ runtime, and loads libdw and libunwind apart, so that none of them meets the program's.
add_library(ioloop_watch_preload MODULE
  watch/preload/exit_wrappers.cpp
  watch/preload/inherited_settings.cpp
  watch/preload/keeper.cpp
  watch/preload/output.cpp
  watch/preload/poll_wrappers.cpp
  watch/preload/private_libraries.cpp
  watch/preload/private_spdlog.cpp
  watch/preload/signal_wrappers.cpp
  watch/preload/thread_reports.cpp
  watch/preload/thread_watch.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/watch/preload/exports.map)
target_include_directories(ioloop_watch_preload PRIVATE watch ../include ../src)
target_compile_features(ioloop_watch_preload PRIVATE cxx_std_20)
target_compile_options(ioloop_watch_preload PRIVATE -fno-plt -fno-semantic-interposition)
target_link_libraries(ioloop_watch_preload PRIVATE
  $<FILTER:$<TARGET_OBJECTS:ioloop_diagnostics>,EXCLUDE,libc_wrappers>
  spdlog::spdlog Threads::Threads ioloop_unwind)
# --wrap takes the watchdog's own calls past the wrappers that are meant for the program.
target_link_options(ioloop_watch_preload PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${exports},--as-needed,-z,now
  LINKER:--wrap=dlopen,--wrap=sigaction,--wrap=pthread_sigmask)
set_target_properties(ioloop_watch_preload PROPERTIES
  OUTPUT_NAME ioloop-watch
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(ioloop_watch_bridge MODULE watch/preload/bridge.cpp)
target_include_directories(ioloop_watch_bridge PRIVATE watch)
target_link_options(ioloop_watch_bridge PRIVATE -nostdlib)
set_target_properties(ioloop_watch_bridge PROPERTIES
  OUTPUT_NAME ioloop-watch-bridge
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_dependencies(ioloop_watch_preload ioloop_diagnostics ioloop_watch_bridge)
install(TARGETS ioloop_watch_preload ioloop_watch_bridge DESTINATION ${CMAKE_INSTALL_LIBDIR}/ioloop)

add_dependencies(ioloop-watch ioloop_watch_preload)
target_compile_definitions(ioloop-watch PRIVATE
  IOLOOP_WATCH_INSTALLED_LIBRARY="${bin_to_lib}/ioloop/libioloop-watch.so")
