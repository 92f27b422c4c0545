#include "symbols/debug_names.hpp"

#include <optional>

#include "symbols/debug_entry.hpp"
#include "symbols/demangle.hpp"

namespace ioloop::diagnostics {
namespace {

std::optional<Dwarf_Die> follow(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute link{};
  return dwarf_formref_die(dwarf_attr(&entry, name, &link), &entry) != nullptr
             ? std::optional(entry)
             : std::nullopt;
}

// From an inlined or out-of-line copy of a function to where it was declared.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int step = 0; step < 4; ++step) {
    entry = follow(entry, DW_AT_abstract_origin).value_or(entry);
    entry = follow(entry, DW_AT_specification).value_or(entry);
  }
  return entry;
}

}  // namespace

void DebugNames::note_scope(Dwarf_Die entry, Dwarf_Die scope) {
  const int tag = dwarf_tag(&entry);
  if (opens_scope(tag) || tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type) {
    scopes_.emplace(dwarf_dieoffset(&entry), scope);
  }
}

std::string DebugNames::function(Dwarf_Die entry) const {
  if (const char* symbol = string_attribute(entry, DW_AT_linkage_name)) {
    return function_name(symbol);
  }
  const Dwarf_Die declaration = declaration_of(entry);
  std::string parameters;
  for_each_child(declaration, [&](Dwarf_Die child) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
        dwarf_hasattr(&child, DW_AT_artificial) == 0) {
      parameters += (parameters.empty() ? "" : ", ") + type_of(child);
    }
  });
  return qualified(declaration) + "(" + parameters + ")";
}

std::string DebugNames::qualified(Dwarf_Die entry) const {
  const char* unnamed =
      dwarf_tag(&entry) == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
  const char* own = dwarf_diename(&entry);
  const std::string name = own != nullptr ? own : unnamed;
  const auto scope = scopes_.find(dwarf_dieoffset(&entry));
  return scope == scopes_.end() ? name : qualified(declaration_of(scope->second)) + "::" + name;
}

std::string DebugNames::type_of(Dwarf_Die entry) const {
  std::string suffix;
  for (auto type = follow(entry, DW_AT_type); type; type = follow(*type, DW_AT_type)) {
    switch (dwarf_tag(&*type)) {
      case DW_TAG_pointer_type:
        suffix.insert(0, "*");
        break;
      case DW_TAG_reference_type:
        suffix.insert(0, "&");
        break;
      case DW_TAG_rvalue_reference_type:
        suffix.insert(0, "&&");
        break;
      case DW_TAG_const_type:
        suffix.insert(0, suffix.empty() ? "" : " const");
        break;
      case DW_TAG_volatile_type:
      case DW_TAG_restrict_type:
        break;
      default:
        return (dwarf_diename(&*type) != nullptr ? qualified(*type) : "?") + suffix;
    }
  }
  return "void" + suffix;
}

}  // namespace ioloop::diagnostics
