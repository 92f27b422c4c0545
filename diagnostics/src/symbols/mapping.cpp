#include "symbols/mapping.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string_view>

#include <spdlog/fmt/fmt.h>

#include "proc_file.hpp"

namespace ioloop::diagnostics {
namespace {

// It outlives a deploy that replaces the program's file. /proc/self is the main thread's, and shows
// no files or memory once that has ended.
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
  const std::string_view path = line + path_start;
  if (!path.starts_with('/') && path != "[vdso]") {
    return std::nullopt;
  }
  mapping.executable = execute == 'x';
  mapping.deleted = path.ends_with(deleted_mark);
  mapping.path = path.substr(0, path.size() - (mapping.deleted ? deleted_mark.size() : 0));
  return mapping;
}

}  // namespace

MappedFiles::MappedFiles()
    : maps_(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC)),
      program_(::open(program_link, O_RDONLY | O_CLOEXEC)) {
  std::error_code ignored;
  program_path_ = std::filesystem::read_symlink(program_link, ignored);
  if (program_path_.ends_with(deleted_mark)) {
    program_path_.resize(program_path_.size() - deleted_mark.size());
  }
}

FileDescriptor MappedFiles::open(const Mapping& mapping) {
  if (program_ && mapping.path == program_path_) {
    // It may be wanted again. Only with no descriptor to spare is it given away.
    FileDescriptor copy(::fcntl(program_.get(), F_DUPFD_CLOEXEC, 0));
    return copy ? std::move(copy) : std::move(program_);
  }
  const std::string name =
      mapping.deleted || !mapping.path.starts_with('/')
          ? fmt::format("/proc/{}/map_files/{:x}-{:x}", ::gettid(), mapping.range.begin,
                        mapping.range.end)  // Privileged.
          : mapping.path;
  return FileDescriptor(::open(name.c_str(), O_RDONLY | O_CLOEXEC));
}

std::vector<Mapping> MappedFiles::list() const {
  std::string text = read_proc_file(maps_);
  if (text.empty()) {
    // This one cannot be kept, since it is good only while the thread that opened it lives.
    text = read_proc_file(FileDescriptor(::open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC)));
  }
  std::vector<Mapping> mappings;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (auto mapping = parse(line.c_str())) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

}  // namespace ioloop::diagnostics
