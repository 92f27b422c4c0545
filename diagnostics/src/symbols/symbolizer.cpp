#include "symbols/symbolizer.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "fork.hpp"
#include "symbols/spare_memory.hpp"

namespace ioloop::diagnostics {
namespace {

bool is_file(const Mapping& mapping, std::uint64_t inode, const std::string& path) {
  return mapping.inode == inode && mapping.path == path;
}

std::size_t size_of(const FileDescriptor& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
}

}  // namespace

std::shared_ptr<Symbolizer> Symbolizer::shared() {
  const auto lock = lock_shared_state();
  // Never destroyed, since a loop on another thread may outlive the statics.
  static auto* const current = new std::weak_ptr<Symbolizer>;
  auto symbolizer = current->lock();
  // A child may have inherited one in mid-use.
  if (!symbolizer || symbolizer->process_.inherited()) {
    *current = symbolizer = std::make_shared<Symbolizer>();
  }
  return symbolizer;
}

std::vector<Frame> Symbolizer::resolve(std::span<const std::uintptr_t> addresses, TimePoint seen) {
  const std::scoped_lock lock(mutex_);
  // The list costs more than all the rest, and one made since the capture is as good as a new one.
  if (listed_at_ <= seen) {
    const TimePoint now = Clock::now();
    mappings_ = files_.list();
    listed_at_ = now;
  }
  for (; !unopened_.empty(); unopened_.pop_back()) {
    modules_.erase(unopened_.back());
  }
  std::vector<Frame> frames;
  for (const std::uintptr_t address : addresses) {
    const auto mapping = std::ranges::find_if(
        mappings_, [address](const Mapping& each) { return each.range.holds(address); });
    if (mapping == mappings_.end()) {
      frames.emplace_back().offset = address;
      continue;
    }
    module_of(*mapping).append_frames(address - mapping->range.begin + mapping->offset, frames);
  }
  return frames;
}

ModuleSymbols& Symbolizer::module_of(const Mapping& mapping) {
  const FileId id{mapping.inode, mapping.path};
  if (const auto known = modules_.find(id); known != modules_.end()) {
    return known->second;
  }
  forget_unloaded();
  const auto header = std::ranges::find_if(mappings_, [&](const Mapping& each) {
    return each.offset == 0 && is_file(each, mapping.inode, mapping.path);
  });
  FileDescriptor file = files_.open(mapping);
  const bool short_of_descriptors = !file && (errno == EMFILE || errno == ENFILE);
  const bool short_of_memory = file && !has_memory_for_symbols(size_of(file));
  if (short_of_descriptors || short_of_memory) {
    file.reset();
    unopened_.push_back(id);
  }
  return modules_
      .try_emplace(id, mapping.path, std::move(file),
                   header == mappings_.end() ? 0 : header->range.begin)
      .first->second;
}

// libdw maps the files that it reads, but never as code.
void Symbolizer::forget_unloaded() {
  std::erase_if(modules_, [this](const auto& entry) {
    return std::ranges::none_of(mappings_, [&id = entry.first](const Mapping& mapping) {
      return mapping.executable && is_file(mapping, id.first, id.second);
    });
  });
}

}  // namespace ioloop::diagnostics
