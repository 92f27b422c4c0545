// Tells the user's frames from the system's and from ours.

#include <algorithm>
#include <array>
#include <string_view>

#include <ioloop/diagnostics/frame.hpp>
#include <ioloop/diagnostics/stall_report.hpp>

namespace ioloop::diagnostics {
namespace {

// What comes before any template or function argument: a return type, scopes, and the name.
std::string_view head_of(const Frame& frame) {
  return std::string_view(frame.function).substr(0, frame.function.find_first_of("<("));
}

bool is_in_scope(const Frame& frame, std::string_view scope) {
  const std::string_view head = head_of(frame);
  return head.substr(head.rfind(' ') + 1).starts_with(scope);
}

bool is_system_library(std::string_view module) {
  constexpr std::array<std::string_view, 5> places{"[vdso]", "/lib/", "/lib64/", "/usr/lib/",
                                                   "/usr/lib64/"};
  const bool library = module.find(".so") != std::string_view::npos || module.starts_with('[');
  return library && std::ranges::any_of(places, [module](std::string_view place) {
           return module.starts_with(place);
         });
}

}  // namespace

bool is_plumbing(const Frame& frame) {
  return is_in_scope(frame, "ioloop::detail::") || is_in_scope(frame, "ioloop::Function");
}

bool is_user_code(const Frame& frame) {
  return !frame.module.empty() && !is_system_library(frame.module) &&
         !frame.file.starts_with("/usr/include/") && !frame.file.starts_with("/usr/lib/") &&
         frame.file.find("/include/c++/") == std::string::npos && !is_in_scope(frame, "std::") &&
         !is_in_scope(frame, "ioloop::");
}

const Frame* StallReport::culprit() const {
  const auto frame = std::ranges::find_if(stack, is_user_code);
  return frame == stack.end() || state == ThreadState::not_running ? nullptr : &*frame;
}

}  // namespace ioloop::diagnostics
