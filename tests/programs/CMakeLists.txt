# Whole programs, run as a user runs them.

# Each ```cpp block of the docs is a whole source file. Those of README.md become readme_1.cpp, ...
function(extract_code page sources_variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  get_filename_component(name ${page} NAME_WE)
  string(TOLOWER ${name} name)
  file(READ ${page} text)
  set(count 0)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
    file(CONFIGURE OUTPUT ${name}_${count}.cpp CONTENT "@code@" @ONLY)
    list(APPEND ${sources_variable} ${CMAKE_CURRENT_BINARY_DIR}/${name}_${count}.cpp)
  endwhile()
  set(${sources_variable} ${${sources_variable}} PARENT_SCOPE)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  extract_code(${page} documented_code)
endforeach()
add_library(documented_code OBJECT ${documented_code})
target_link_libraries(documented_code PRIVATE ioloop::net)
target_compile_options(documented_code PRIVATE -g0)
set_target_properties(documented_code PROPERTIES
  UNITY_BUILD OFF
  EXCLUDE_FROM_ALL $<BOOL:${sanitizer}>)

add_executable(ping_pong ping_pong.cpp)
target_link_libraries(ping_pong PRIVATE ioloop::ioloop)

add_executable(stuck_server stuck_server.cpp)
target_link_libraries(stuck_server PRIVATE ioloop::net)
target_compile_options(stuck_server PRIVATE -g)

function(add_script_test name script)
  if(NOT Programs.${name} IN_LIST skipped_tests)
    add_test(NAME Programs.${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  endif()
endfunction()

add_script_test(MakeOnlyTheSystemCallsThatTheyNeed system_calls.sh $<TARGET_FILE:ping_pong>)
if(IOLOOP_BUILD_EXAMPLES)
  add_script_test(TheExamplesDoWhatTheySay examples.sh $<TARGET_FILE_DIR:stall_demo>)
  add_script_test(TheDemoNamesBothGuiltyLines demo.sh
    $<TARGET_FILE:stall_demo> ${PROJECT_SOURCE_DIR}/examples/stall_demo.cpp)
  set(bin $<TARGET_FILE_DIR:echo_server>)
  add_script_test(EchoServerServesSocat echo_server.sh ${bin})
  add_script_test(CacheServerServesRedisClients cache_server.sh ${bin})
  add_script_test(TcpProxyRelaysAndEndsTls tcp_proxy.sh ${bin})
  add_script_test(HttpServerServesOrdinaryClients http_server.sh ${bin})
  add_script_test(HttpServerDrainsBehindHaproxy deploy_proxies.sh ${bin} haproxy)
  add_script_test(HttpServerDrainsBehindNginx deploy_proxies.sh ${bin} nginx)
  add_script_test(WebSocketServesPython websocket.sh ${bin})
  add_script_test(ChatServerWorksInChromium chat_server.sh ${bin})
  add_script_test(DebugServerSatisfiesPromtoolAndChromium debug_server.sh ${bin}
    ${PROJECT_SOURCE_DIR}/docs/alerts.yml)
  add_test(NAME Programs.HttpServerRunsAsAService
    COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/deploy_service.py ${bin})
endif()
if(IOLOOP_BUILD_TOOLS)
  add_script_test(IoloopSignalsNamesWhatAShellTraps signals_tool.sh $<TARGET_FILE:ioloop-signals>)
endif()

# A library built with a sanitizer cannot be preloaded into a program built without.
if(IOLOOP_BUILD_TOOLS AND NOT sanitizer)
  add_executable(watch_subject watch_subject.cpp watch_subject_loops.cpp
    watch_subject_processes.cpp watch_subject_signals.cpp watch_subject_stacks.cpp)
  compile_as_one(watch_subject)
  target_link_libraries(watch_subject PRIVATE ioloop_asio Threads::Threads)
  target_compile_options(watch_subject PRIVATE -g -O0)
  add_executable(watch_static watch_static.cpp)
  target_link_options(watch_static PRIVATE -static)

  set(watch $<TARGET_FILE:ioloop-watch>)
  add_script_test(IoloopWatchLeavesTheCommandAsItWas watch_command.sh
    ${watch} $<TARGET_FILE:watch_subject> $<TARGET_FILE:watch_static>)
  if(IOLOOP_BUILD_EXAMPLES)
    set(own_detector $<TARGET_FILE:stall_demo>)
  endif()
  add_script_test(IoloopWatchReportsOnAwkwardPrograms watch_programs.sh
    ${watch} $<TARGET_FILE:watch_subject> ${own_detector})
  add_script_test(IoloopWatchReportsOnRedis watch_servers.sh ${watch} redis)
  add_script_test(IoloopWatchReportsOnNginxWorkers watch_servers.sh ${watch} nginx)
  add_script_test(IoloopWatchReportsOnAsyncio watch_servers.sh ${watch} asyncio)
  add_script_test(IoloopWatchLeavesTheDebugServerAlone watch_servers.sh
    ${watch} debug_server $<TARGET_FILE:stuck_server>)
endif()
