add_compile_options(${lines_only})

ioloop_add_tests(net_test
  debug_server_test.cpp
  http_cost_test.cpp
  http_reply_test.cpp
  http_server_test.cpp
  http_streaming_test.cpp
  resolver_test.cpp
  stream_endings_test.cpp
  tcp_client_test.cpp
  tls_client_test.cpp
  tls_context_test.cpp
  tls_handshake_test.cpp
  tls_negotiation_test.cpp
  tls_session_test.cpp)
# These have no second thread.
if(NOT sanitizer STREQUAL "thread")
  target_sources(net_test PRIVATE
    http_framing_test.cpp
    http_request_test.cpp
    http_routing_test.cpp
    http_timeout_test.cpp
    protocol_test.cpp
    relay_test.cpp
    sockets_test.cpp
    stream_io_test.cpp
    tcp_server_test.cpp
    websocket_test.cpp
    websocket_flow_test.cpp
    websocket_handle_test.cpp
    websocket_handshake_test.cpp
    websocket_parser_test.cpp
    websocket_timeout_test.cpp)
endif()
target_include_directories(net_test PRIVATE ${PROJECT_SOURCE_DIR}/net/src)
target_link_libraries(net_test PRIVATE net_test_support)

# On its own, because it replaces sendto.
ioloop_add_tests(udp_test udp_test.cpp)
target_link_libraries(udp_test PRIVATE ioloop::net)
