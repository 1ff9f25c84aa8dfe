// Every op on every type that it takes, as ops.def, scalars.def and the verifier have it.
#pragma once

#include "lower/target.hpp"

namespace cubist::runner {

struct Form {
  sdk::Opcode code{};
  /// A lane of T in the op's signature, if it has one.
  std::optional<sdk::Scalar> scalar;
  bool is_vector = false;

  auto operator<=>(const Form&) const = default;
};

/// In the order of the two tables.
std::vector<Form> all_forms();

Form form_of(const ir::Kernel& kernel, const ir::Op& op);

/// "f32", "f32 vector", or "" where there is no type.
std::string type_text(const Form& form);

/// "native", "lowered" or "absent", for relaxed, aligned accesses to global memory, vectors of 4
/// lanes, and conversions to a type of the base set.
std::string_view support_of(const Form& form, const lower::Target& target);

}  // namespace cubist::runner
