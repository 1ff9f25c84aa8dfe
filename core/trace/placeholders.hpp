// The types that placeholders stand for, in one launch or in one trace.
#pragma once

#include <cubist/types.hpp>

#include <boost/container/small_vector.hpp>

#include <string>
#include <vector>

namespace cubist::detail::trace {

class Bindings {
 public:
  using Binding = std::pair<const PlaceholderId*, Scalar>;

  /// It is 0 for one that is not bound.
  Scalar type_of(const PlaceholderId& placeholder) const {
    for (const auto& [known, type] : bound_) {
      if (is_same(*known, placeholder)) return type;
    }
    return {};
  }

  /// Whether it can stand for that type.
  [[nodiscard]] bool bind(const PlaceholderId& placeholder, Scalar type);
  /// Why it cannot.
  std::string fault_of(const PlaceholderId& placeholder, Scalar type) const;

  std::vector<Binding> saved() const { return {bound_.begin(), bound_.end()}; }
  void restore(const std::vector<Binding>& all) { bound_.assign(all.begin(), all.end()); }

 private:
  static bool is_same(const PlaceholderId& a, const PlaceholderId& b) {
    if (a.module == b.module && a.describe != nullptr) return &a == &b;
    return a.kinds == b.kinds && a.number == b.number && have_one_name(a, b);
  }
  static bool have_one_name(const PlaceholderId& a, const PlaceholderId& b);

  boost::container::small_vector<Binding, 12> bound_;
};

std::string name_of(const PlaceholderId& placeholder);

/// The template argument `name` in a function's name, as the compiler spells that.
std::string template_argument(std::string_view function, std::string_view name);

}  // namespace cubist::detail::trace
