include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(spdlog CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/ioloop-targets.cmake)
