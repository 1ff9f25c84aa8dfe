// A kernel that may run on any device has a variant for each plane size, if the tracer's own code
// in it depends on that.
#pragma once

#include "runtime/launch/source.hpp"

namespace cubist::runtime {

using Variants = std::vector<ir::Kernel>;

/// The first is for the signature's own capabilities.
Variants trace_variants(tracing::Signature signature, const std::function<void()>& body);

/// Reads IR text of one variant or more, and refuses variants that are not of one kernel.
Variants parse_variants(std::string_view text, const std::string& file);

/// Throws `unsupported` if there is none for a device of these capabilities.
const ir::Kernel& variant_for(const Variants& variants, const Capabilities& capabilities,
                              std::string_view device);

/// Makes a kernel assume no more about its memory than a launch of this signature has.
void relax(ir::Kernel& kernel, const tracing::Signature& signature);

}  // namespace cubist::runtime
