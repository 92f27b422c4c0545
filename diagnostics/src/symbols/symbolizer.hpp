#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <ioloop/diagnostics/clock.hpp>
#include <ioloop/diagnostics/frame.hpp>
#include <ioloop/diagnostics/process_mark.hpp>

#include "symbols/mapping.hpp"
#include "symbols/module_symbols.hpp"

namespace ioloop::diagnostics {

/// Turns addresses in this process into frames. Thread-safe.
class Symbolizer {
 public:
  /// One serves all the watchdogs of a process, since debug data is large and slow to load.
  static std::shared_ptr<Symbolizer> shared();

  /// At least one frame for each address, and more where calls were inlined. `seen` is when
  /// the addresses were captured.
  [[nodiscard]] std::vector<Frame> resolve(std::span<const std::uintptr_t> addresses,
                                           TimePoint seen = Clock::now());

 private:
  using FileId = std::pair<std::uint64_t, std::string>;

  ModuleSymbols& module_of(const Mapping& mapping);
  void forget_unloaded();

  ProcessMark process_;
  std::mutex mutex_;
  MappedFiles files_;
  std::vector<Mapping> mappings_;
  TimePoint listed_at_ = TimePoint::min();
  std::map<FileId, ModuleSymbols> modules_;
  std::vector<FileId> unopened_;  // For want of a descriptor or memory. They are tried again.
};

}  // namespace ioloop::diagnostics
