#pragma once

#include <string>
#include <unordered_map>

#include <elfutils/libdw.h>

namespace ioloop::diagnostics {

/// Spells out a function's name from debug data. GCC gives no mangled name to one that is local to
/// its file, as every lambda is.
class DebugNames {
 public:
  /// An entry does not point to its scope, so whoever walks the tree says what it finds.
  void note_scope(Dwarf_Die entry, Dwarf_Die scope);

  [[nodiscard]] std::string function(Dwarf_Die entry) const;

 private:
  [[nodiscard]] std::string qualified(Dwarf_Die entry) const;
  [[nodiscard]] std::string type_of(Dwarf_Die entry) const;

  std::unordered_map<Dwarf_Off, Dwarf_Die> scopes_;
};

}  // namespace ioloop::diagnostics
