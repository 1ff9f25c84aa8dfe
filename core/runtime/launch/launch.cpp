#include "runtime/launch/launch.hpp"

#include "runtime/launch/precompiler.hpp"
#include "runtime/launch/specialisations.hpp"
#include "runtime/os/shelter.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubist::runtime {
namespace {

[[noreturn]] void refuse_size(const Refusals& refusals) {
  refusals.refuse(ErrorCode::unsupported,
                  fmt::format("its arguments take more than {} bytes; pass some in a buffer",
                              ir::max_block_bytes));
}

ir::Parameter general(ir::Parameter parameter) {
  if (parameter.is_vector) parameter.align = parameter.least_align();
  return parameter;
}

/// Launches the grid in pieces that the device allows, from `axis` down.
void launch_pieces(const OpenDevice& device, Launch& whole, cubist_launch& piece, u32 axis,
                   detail::Action<> add) {
  ir::GridArguments& grid = whole.block.grid();
  u32 limit = device.compiler().target().max_cube_count[axis];
  if (grid.cube_count[axis] > limit) limit -= limit % whole.grid.shape.cluster_dim[axis];
  for (u64 first = 0; first < grid.cube_count[axis]; first += limit) {
    grid.first_cube[axis] = static_cast<u32>(first);
    piece.cube_count[axis] = std::min(limit, grid.cube_count[axis] - grid.first_cube[axis]);
    if (axis > 0) {
      launch_pieces(device, whole, piece, axis - 1, add);
    } else {
      add();
    }
  }
}

}  // namespace

Launch::Launch(const OpenDevice& device, const Grid& given, const Source& kernel)
    : source(kernel),
      refusals{device, source},
      grid(resolve(given, refusals)),
      key(source.identity()),
      arguments(refusals, key, grid.shape.cube_dim == Dim3() && !grid.shape.counts_units) {
  source.bind(arguments);
  arguments.finish();
  plain_words_ = key.size();
  const ir::Parameter* parameter = arguments.parameters().data();
  for (const Given& own : arguments.given()) {
    key.add(*parameter, own.position);
    const u32 address_offset = block.add(*parameter, own);
    if (block.size() > ir::max_block_bytes) refuse_size(refusals);
    if (own.bytes != nullptr && own.bytes->count != 0)
      accesses.add(*parameter, own, address_offset, refusals);
    ++parameter;
  }
  block.grid() = grid.counts;
  grid.shape.is_large |= accesses.is_large();
  grid.shape.is_unaliased = accesses.is_unaliased();
  key.add(grid.shape);
}

tracing::Signature Launch::signature() const {
  return {source.name(), grid.shape, arguments.parameters(), refusals.device.info.capabilities};
}

std::vector<u64> Launch::general_key() const {
  const auto other = std::make_unique<LaunchKey>(key);
  other->shorten_to(plain_words_);
  for (const ir::Parameter& parameter : arguments.parameters()) other->add(general(parameter), 0);
  tracing::LaunchShape shape = grid.shape;
  shape.is_unaliased = false;
  other->add(shape);
  return other->copy();
}

void Launch::generalise() {
  for (ir::Parameter& parameter : arguments.parameters()) parameter = general(parameter);
  grid.shape.is_unaliased = false;
}

void launch_here(OpenDevice& device, const Grid& grid, const Source& source) {
  const Destination destination = Scope::of(device);
  Launch launch(device, grid, source);
  if (destination.precompiler != nullptr) return destination.precompiler->add(launch);
  const auto kernel = kernel_for(device, launch, grid);
  const auto [x, y, z] = launch.grid.counts.cube_count;
  if (x == 0 || y == 0 || z == 0) return;
  if (launch.grid.shape.is_large) require_fit(launch, kernel->narrow_forms);
  const Accesses& accesses = launch.accesses;
  launch.accesses.fit_to(*kernel);
  cubist_launch piece{.size = sizeof piece,
                      .cube_count = {x, y, z},
                      .program = kernel->program.get(),
                      .arguments = launch.block.data(),
                      .argument_bytes = launch.block.size(),
                      .range_count = static_cast<u32>(accesses.ranges().size()),
                      .ranges = accesses.ranges().data()};
  const u64 cubes = u64{x} * y * z;
  if (kernel->is_persistent) {
    launch.block.grid().unit_count = std::min<u64>(cubes, std::max(device.info.compute_units, 1U));
    piece.cube_count[0] = static_cast<u32>(launch.block.grid().unit_count);
    piece.cube_count[1] = piece.cube_count[2] = 1;
  }
  const Work work{piece, accesses.uses(), accesses.touches(), &kernel};
  const auto& most = device.compiler().target().max_cube_count;
  if (kernel->is_persistent || (x <= most[0] && y <= most[1] && z <= most[2]))
    return add_work(device, destination, work);
  launch_pieces(device, launch, piece, 2, [&] { add_work(device, destination, work); });
}

void launch_sheltered(OpenDevice& device, const Grid& grid, const Source& source) {
  run_sheltered("launching", [&] { launch_here(device, grid, source); });
}

}  // namespace cubist::runtime
