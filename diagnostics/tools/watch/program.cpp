#include "program.hpp"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>

namespace ioloop::watch {
namespace {

int why_not_runnable(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return errno;
  }
  return S_ISREG(status.st_mode) && ::eaccess(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

// The dynamic linker ignores LD_PRELOAD only if the program really gains something.
bool gains_privilege(const std::string& path) {
  struct stat file{};
  struct statvfs mount{};
  if (::stat(path.c_str(), &file) != 0 || ::statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0 || ::prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1) {
    return false;
  }
  constexpr mode_t setgid = S_ISGID | S_IXGRP;  // The first alone is a mark for locking.
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != ::getuid()) ||
         ((file.st_mode & setgid) == setgid && file.st_gid != ::getgid()) ||
         (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

template <class Record>
bool read_at(std::istream& file, std::uint64_t offset, Record& record) {
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&record), sizeof record).good();
}

Obstacle inspect_elf(std::istream& file) {
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return Obstacle::none;
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return Obstacle::architecture;
  }
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (read_at(file, header.e_phoff + i * sizeof segment, segment) &&
        segment.p_type == PT_INTERP) {
      std::string linker;
      std::getline(file.seekg(static_cast<std::streamoff>(segment.p_offset)), linker, '\0');
      return linker.find("ld-musl") == std::string::npos ? Obstacle::none : Obstacle::c_library;
    }
  }
  return Obstacle::static_link;
}

Obstacle inspect(const std::string& path, int scripts_left) {
  std::ifstream file(path, std::ios::binary);
  if (file.get() == '#' && file.get() == '!') {
    std::string line;
    std::string interpreter;
    std::getline(file, line);
    std::istringstream(line) >> interpreter;
    return scripts_left > 0 ? inspect(interpreter, scripts_left - 1) : Obstacle::none;
  }
  return gains_privilege(path) ? Obstacle::privilege : inspect_elf(file);
}

}  // namespace

std::string find_program(const std::string& name) {
  int error = ENOENT;
  if (name.find('/') != std::string::npos) {
    error = why_not_runnable(name);
    if (error == 0) {
      return name;
    }
  } else if (!name.empty()) {
    const char* variable = std::getenv("PATH");
    std::istringstream folders(std::string(variable != nullptr ? variable : "/bin:/usr/bin") + ':');
    for (std::string folder; std::getline(folders, folder, ':');) {
      std::string path = (folder.empty() ? "." : folder) + '/' + name;
      if (why_not_runnable(path) == 0) {
        return path;
      }
      error = ::access(path.c_str(), F_OK) == 0 ? EACCES : error;
    }
  }
  throw std::system_error(error, std::system_category(), "cannot run " + name);
}

Obstacle find_obstacle(const std::string& path) {
  constexpr int kernel_script_depth = 5;
  return inspect(path, kernel_script_depth);
}

const char* to_string(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::static_link:
      return "it is statically linked";
    case Obstacle::privilege:
      return "it is setuid, setgid or has file capabilities";
    case Obstacle::architecture:
      return "it is not an x86-64 program";
    case Obstacle::c_library:
      return "it is linked with musl rather than glibc";
    case Obstacle::none:
      break;
  }
  return "";
}

}  // namespace ioloop::watch
