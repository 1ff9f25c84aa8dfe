#include "runtime/launch/refusals.hpp"

#include "ir/fail.hpp"
#include "runtime/launch/launch.hpp"

#include <cmath>
#include <cstdio>

namespace cubist::runtime {

void Refusals::refuse(ErrorCode code, const std::string& message) const {
  fail(code, "launching {} on {}: {}", kernel.name(), device.info.id, message);
}

void Refusals::refuse_argument(u32 position, const std::string& fault) const {
  refuse(ErrorCode::invalid_argument, fmt::format("argument {} {}", position, fault));
}

void require_fit(const Launch& launch, const ir::NarrowForms& forms) {
  const auto require = [&](bool is_used, double highest, std::string_view form,
                           std::string_view wide) {
    if (!is_used || highest <= UINT32_MAX) return;
    launch.refusals.refuse(
        ErrorCode::invalid_argument,
        fmt::format("{}() would reach {:.0f}, past 32 bits; use {}()", form, highest, wide));
  };
  const auto& [shape, grid] = launch.grid;
  const double cubes = volume(grid.cube_count);
  const auto units = [counted = shape.counts_units ? static_cast<double>(grid.unit_count)
                                                   : HUGE_VAL](double in_grid) {
    return std::min(counted, in_grid);
  };
  require(forms.cube_count, cubes, "cube_count", "cube_count64");
  require(forms.cube_pos, cubes - 1, "cube_pos", "cube_pos64");
  require(forms.absolute_pos, units(cubes * volume(shape.cube_dim)) - 1, "absolute_pos",
          "absolute_pos64");
  for (u32 axis = 0; axis < 3; ++axis) {
    require(forms.absolute_pos_axis[axis],
            units(1.0 * grid.cube_count[axis] * shape.cube_dim[axis]) - 1,
            std::string("absolute_pos_") + "xyz"[axis],
            std::string("absolute_pos64_") + "xyz"[axis]);
  }
  for (const auto& [index, width] : forms.lengths) {
    const detail::Bytes& bytes = *launch.arguments.given()[index].bytes;
    require(true, static_cast<double>(bytes.scalars()) / width, "len", "len64");
  }
}

void warn_if_prolific(OpenDevice& device, const Launch& launch) {
  const auto culprit = device.kernels().note_specialisation(launch.key.words());
  if (!culprit) return;
  const u32 position = launch.key.position_of(*culprit);
  const std::string text = fmt::format(
      "cubist: kernel {} has been compiled more than {} times on {}, mostly because {}\n",
      launch.source.name(), KernelCache::most_specialisations, device.info.id,
      position == 0 ? "its cube_dim varies; keep to a few sizes"
                    : fmt::format("of argument {}, which specialises it; if that is a number, give "
                                  "its parameter a device type such as U32",
                                  position));
  std::fputs(text.c_str(), stderr);
}

}  // namespace cubist::runtime
