#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

namespace ioloop::diagnostics {

template <class Visit>
void for_each_child(Dwarf_Die parent, const Visit& visit) {
  Dwarf_Die child{};
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

/// Null if neither the entry nor its declaration has the attribute.
inline const char* string_attribute(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute{};
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

/// Zero if the entry does not have the attribute.
inline Dwarf_Word number_attribute(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

inline bool opens_scope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

}  // namespace ioloop::diagnostics
