#include "trace/placeholders.hpp"

#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

bool is_element_type(Scalar type) {
  return type >= Scalar::bool_ && type <= sdk::all_scalars.back().scalar;
}

}  // namespace

bool Bindings::have_one_name(const PlaceholderId& a, const PlaceholderId& b) {
  if (a.describe == nullptr || b.describe == nullptr) return a.describe == b.describe;
  const std::string name = name_of(a);
  return name == name_of(b) && name.find("{anonymous}") == std::string::npos &&
         name.find("(anonymous namespace)") == std::string::npos;
}

bool Bindings::bind(const PlaceholderId& placeholder, Scalar type) {
  if (!is_element_type(type) || (ir::info(type).type_class & placeholder.kinds) == 0) return false;
  if (const Scalar before = type_of(placeholder); before != Scalar{}) return before == type;
  bound_.emplace_back(&placeholder, type);
  return true;
}

std::string Bindings::fault_of(const PlaceholderId& placeholder, Scalar type) const {
  if (!is_element_type(type)) return fmt::format("{} is no ElementType", static_cast<int>(type));
  if ((ir::info(type).type_class & placeholder.kinds) == 0) {
    return fmt::format("{} cannot stand for {}; use a placeholder of that kind, or that very type",
                       name_of(placeholder), ir::to_string(type));
  }
  return fmt::format("{} is both {} and {}; give each type a placeholder of its own",
                     name_of(placeholder), ir::to_string(type_of(placeholder)),
                     ir::to_string(type));
}

std::string name_of(const PlaceholderId& placeholder) {
  if (placeholder.describe != nullptr) return template_argument(placeholder.describe(), "Named");
  const std::string_view kind = placeholder.kinds == CUBIST_CLASS_INTEGER ? "Integer"
                                : placeholder.kinds == CUBIST_CLASS_FLOAT ? "Float"
                                                                          : "Number";
  return fmt::format("Any{}<{}>", kind, placeholder.number);
}

std::string template_argument(std::string_view function, std::string_view name) {
  const std::string marker = fmt::format("{} = ", name);
  function = function.substr(0, function.rfind(']'));
  if (const auto at = function.find(marker); at != std::string_view::npos) {
    function.remove_prefix(at + marker.size());
  }
  return std::string(function.substr(function.starts_with('&') ? 1 : 0));
}

Scalar bound_type(const PlaceholderId& placeholder, Site where) {
  const Tracer& tracer = Tracer::at(where);
  const Scalar type = tracer.bindings.type_of(placeholder);
  if (type != Scalar{}) return type;
  tracer.refuse(fmt::format("{0} has no type yet; take a slice of it, or call bind_type<{0}>(type)",
                            name_of(placeholder)));
}

void bind_type(const PlaceholderId& placeholder, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  if (!tracer.bindings.bind(placeholder, type))
    tracer.refuse(tracer.bindings.fault_of(placeholder, type));
}

}  // namespace cubist::detail::trace
