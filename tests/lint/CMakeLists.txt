# Only the build that `./dev lint` makes has this, and names the folder of clang-tidy's headers.
add_library(tidy_plugin MODULE skip_system_headers.cpp)
target_include_directories(tidy_plugin SYSTEM PRIVATE ${IOLOOP_TIDY_INCLUDE_DIR})
target_compile_options(tidy_plugin PRIVATE -g0)
