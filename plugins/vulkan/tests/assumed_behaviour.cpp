// In place of the probe, for RADV without a GPU, which compiles shaders and runs none.
#include "probe.hpp"
#include "shapes.hpp"

#include <cubist/sdk/shapes.hpp>

namespace cubist::vulkan {

/// The layouts are those of AMD's manuals for the ISA. A lane has a row of `a`, or a column of `b`
/// and `c`, and the upper half of the plane has later steps of the depth, or other rows of `c`.
Behaviour probe(const Adapter& adapter, bool /*skips_layouts*/) {
  const bool is_rdna3 =
      std::string_view(adapter.properties.deviceName).find("NAVI3") != std::string_view::npos;
  Behaviour assumed{.fuses_f32 = true,
                    .fuses_f64 = true,
                    .matrix_shapes = usable_shapes(adapter, 32),
                    .doubles_factors = is_rdna3};
  for (cubist_matrix_shape& shape : assumed.matrix_shapes) {
    shape.layouts[CUBIST_ROLE_A] = sdk::matrix_layout({4, 5, 6, 7, 3, 0, 1, 2});
    shape.layouts[CUBIST_ROLE_B] = sdk::matrix_layout({0, 1, 2, 3, 7, 4, 5, 6});
    shape.layouts[CUBIST_ROLE_C] =
        is_rdna3 ? sdk::matrix_layout({0, 1, 2, 3, 4, 5, 6, 7}) : shape.layouts[CUBIST_ROLE_B];
  }
  return assumed;
}

}  // namespace cubist::vulkan
