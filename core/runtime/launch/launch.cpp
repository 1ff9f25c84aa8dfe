#include "runtime/launch/launch.hpp"

#include "runtime/launch/precompiler.hpp"
#include "runtime/launch/specialisations.hpp"
#include "runtime/os/shelter.hpp"

#include <cubist/sdk/stack.hpp>

#include <algorithm>

namespace cubist::runtime {
namespace {

/// For a Launch, and for what drivers need.
constexpr std::size_t launch_stack_bytes = sizeof(Launch) + (45 << 10);

ir::Parameter general(ir::Parameter parameter) {
  if (parameter.is_vector) parameter.align = parameter.least_align();
  return parameter;
}

/// Launches the grid in pieces that the device allows, from `axis` down.
void launch_pieces(const OpenDevice& device, Launch& whole, cubist_launch& piece, u32 axis,
                   const auto& add) {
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

// It is not inlined, so that its frame is only taken once the stack is known to hold it.
[[gnu::noinline]] void launch_here(OpenDevice& device, const Grid& grid, const Source& source) {
  const Destination destination = Scope::of(device);
  Launch launch(device, grid, source);
  if (destination.precompiler != nullptr) return destination.precompiler->add(launch);
  const auto kernel = kernel_for(device, launch, grid);
  if (std::ranges::min(launch.grid.counts.cube_count) == 0) return;
  if (launch.grid.shape.is_large) require_fit(launch, kernel->narrow_forms);
  const Accesses& accesses = launch.accesses;
  launch.accesses.fit_to(*kernel);
  cubist_launch piece{.size = sizeof piece,
                      .program = kernel->program.get(),
                      .arguments = launch.block.data(),
                      .argument_bytes = launch.block.size(),
                      .range_count = static_cast<u32>(accesses.ranges().size()),
                      .ranges = accesses.ranges().data()};
  launch_pieces(device, launch, piece, 2, [&] {
    add_work(device, destination, {piece, accesses.uses(), accesses.touches(), &kernel});
  });
}

}  // namespace

Launch::Launch(const OpenDevice& device, const Grid& given, const Source& kernel)
    : source(kernel),
      refusals{device, source},
      grid(resolve(given, refusals)),
      key(source.identity()),
      arguments(refusals, key) {
  source.bind(arguments);
  arguments.finish();
  block.grid() = grid.counts;
  block.pack(arguments, refusals);
  accesses.collect(arguments, block, refusals);
  grid.shape.is_large |= accesses.is_large();
  grid.shape.is_unaliased = accesses.is_unaliased();

  plain_words_ = key.size();
  for (std::size_t i = 0; i < arguments.given().size(); ++i) {
    key.add(arguments.parameters()[i], arguments.given()[i].position);
  }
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

void launch(OpenDevice& device, const Grid& grid, const Source& source) {
  // The size of a fiber's stack is unknown, and another stack for each launch would be slow.
  const std::size_t left = sdk::Stack::bytes_left();
  if (left == 0 || left >= launch_stack_bytes) return launch_here(device, grid, source);
  run_sheltered("launching", [&] { launch_here(device, grid, source); });
}

}  // namespace cubist::runtime
