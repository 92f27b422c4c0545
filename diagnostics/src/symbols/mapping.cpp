#include "symbols/mapping.hpp"

#include <fcntl.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include <climits>
#include <spdlog/fmt/fmt.h>

namespace ioloop::diagnostics {
namespace {

// /proc/self has neither of these once the main thread has exited.
constexpr const char* maps_file = "/proc/thread-self/maps";
constexpr const char* program_link = "/proc/thread-self/exe";
constexpr std::string_view deleted_mark = " (deleted)";

std::optional<Mapping> parse(const char* line) {
  Mapping mapping;
  char execute = 0;
  int path_start = 0;
  if (std::sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*c%*c%c%*c %" SCNx64 " %*s %" SCNu64 " %n",
                  &mapping.range.begin, &mapping.range.end, &execute, &mapping.offset,
                  &mapping.inode, &path_start) != 5) {
    return std::nullopt;
  }
  std::string_view path = line + path_start;
  path = path.substr(0, path.find('\n'));
  if (!path.starts_with('/') && path != "[vdso]") {
    return std::nullopt;
  }
  mapping.executable = execute == 'x';
  mapping.deleted = path.ends_with(deleted_mark);
  mapping.path = path.substr(0, path.size() - (mapping.deleted ? deleted_mark.size() : 0));
  return mapping;
}

}  // namespace

FileDescriptor Mapping::open() const {
  std::string name = path;
  std::error_code ignored;
  if (std::filesystem::read_symlink(program_link, ignored) ==
      (deleted ? path + std::string(deleted_mark) : path)) {
    name = program_link;  // It outlives a deploy that replaces the program's file.
  } else if (deleted || !path.starts_with('/')) {
    name = fmt::format("/proc/self/map_files/{:x}-{:x}", range.begin, range.end);  // Privileged.
  }
  return FileDescriptor(::open(name.c_str(), O_RDONLY | O_CLOEXEC));
}

std::vector<Mapping> file_mappings() {
  std::vector<Mapping> mappings;
  // Not a stream, which cannot be opened close-on-exec.
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen(maps_file, "re"), std::fclose);
  std::array<char, PATH_MAX + 128> line{};
  while (maps && std::fgets(line.data(), line.size(), maps.get()) != nullptr) {
    if (auto mapping = parse(line.data())) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

}  // namespace ioloop::diagnostics
