ioloop_require_package(CLI11 libcli11-dev)
find_package(OpenSSL 3 REQUIRED)

add_executable(net_bench
  asio_servers.cpp
  bare_servers.cpp
  bare_tls.cpp
  certificate.cpp
  child.cpp
  comparison.cpp
  http_script.cpp
  ioloop_servers.cpp
  libuv_servers.cpp
  link.cpp
  load.cpp
  main.cpp
  options.cpp
  programme.cpp
  script.cpp
  server_process.cpp
  wrk.cpp)
target_link_libraries(net_bench PRIVATE bench_common ioloop::net ioloop_uv CLI11::CLI11 OpenSSL::SSL)
# Optimising the flags would only slow the build.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -Og)
target_compile_definitions(net_bench PRIVATE CACHE_SERVER_PATH="$<TARGET_FILE:cache_server>")
add_dependencies(net_bench cache_server)
