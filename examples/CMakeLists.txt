add_executable(stall_demo stall_demo.cpp)
target_link_libraries(stall_demo PRIVATE ioloop::ioloop)
