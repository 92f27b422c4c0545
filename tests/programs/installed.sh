# installed.sh BUILD_FOLDER README_PROGRAM COMPILER FLAGS
source "$(dirname "$0")/common.sh"

cmake --install "$1" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$scratch/moved"
cd "$scratch"
cp "$2" main.cpp
line=$(grep -n 'usleep(' main.cpp | cut -d: -f1)

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(user CXX)
find_package(ioloop 0.1 REQUIRED)
add_executable(by_cmake main.cpp)
target_link_libraries(by_cmake PRIVATE ioloop::ioloop)
END
CXX=$3 CXXFLAGS=${4-} cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo \
  -DCMAKE_PREFIX_PATH="$scratch/moved" >/dev/null
cmake --build build
build/by_cmake 2>log
expect "at main.cpp:$line\b" log
expect "guilty line: main.cpp:$line$" log

PKG_CONFIG_PATH=$(dirname "$(find "$scratch/moved" -name ioloop.pc)")
export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
# shellcheck disable=SC2046,SC2086
"$3" ${4-} -std=c++20 -g -no-pie main.cpp -o by_pkg_config $(pkg-config --cflags --libs ioloop)

# As after a deploy, the running program's file has been replaced.
exec 3<by_pkg_config
rm by_pkg_config
cp build/by_cmake by_pkg_config
/proc/self/fd/3 2>log
expect "guilty line: main.cpp:$line$" log
