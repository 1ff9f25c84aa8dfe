#include "common/team.hpp"

#include "common/numbers.hpp"

namespace cubist::kernels {
namespace {

/// Each unit puts a vector of sums in shared memory, of which a device may have 16 KiB.
constexpr u32 most_sum_bytes = 32;
/// A run of so many vectors across the lines is as fast to read as a longer one.
constexpr u32 most_teams_across = 32;
/// A core's prefetcher follows about so many runs of memory at once.
constexpr u32 most_streams = 32;

}  // namespace

Lines::Lines(const Machine& machine, TensorList tensors, TensorList results, ElementType sum)
    : width_(std::min(most_sum_bytes / size_of(sum), machine.widest_vector())) {
  const AnyTensorBuffer& first = *tensors.begin();
  shape_ = first.shape();
  are_across_ = shape_[1] > 1 && (shape_[2] == 1 || first.strides()[1] < first.strides()[2]);
  if (!are_across_) {
    width_ = common_width(tensors, width_);
    return;
  }
  for (const TensorList& list : {tensors, results}) {
    for (const AnyTensorBuffer& tensor : list) {
      const AnyTensorBuffer turned = transposed(tensor);
      width_ = common_width({turned}, width_);
    }
  }
}

Teams Lines::teams(const Machine& machine, u64 size) const {
  u32 cube = machine.usual_cube();
  u32 members = power_within(size, 1, are_across_ ? cube : machine.largest_cube());
  if (goes_by_rows(machine)) return {1, cube, true};
  if (are_across_) {
    members = std::min(members, cube / power_within(line_vectors(), 1, most_teams_across));
  }
  // A CPU gains nothing from more planes, and sees of one alone that its units are neighbours.
  if (machine.is_cpu() && !are_across_) cube = machine.limits.plane_dim;
  return {members, std::max(cube / members, 1U), are_across_};
}

Grid Lines::grid(Teams teams, u64 parts) const {
  return {.cube_count = {ceil_div(line_vectors(), teams.count), shape_[0], parts},
          .cube_dim = {teams.size * teams.count}};
}

u64 Lines::part_length(const Machine& machine, Teams teams, u64 step, u64 cubes_per_unit) const {
  if (goes_by_rows(machine)) return round_up(most_streams, step);
  const u64 cubes = ceil_div(line_vectors(), teams.count) * shape_[0];
  const u64 parts = std::max<u64>(machine.info.compute_units * cubes_per_unit / cubes, 1);
  return round_up(ceil_div(std::max<u64>(length(), 1), parts), step);
}

AnyTensorBuffer Lines::argument(const AnyTensorBuffer& tensor) const {
  return are_across_ ? transposed(tensor).vectorized(width_) : tensor.vectorized(width_);
}

AnyTensorBuffer Lines::result_argument(const AnyTensorBuffer& result) const {
  return are_across_ ? argument(result) : result;
}

AnyTensorBuffer Lines::alloc_results(const Device& device, ElementType type, u64 count) const {
  return are_across_ ? transposed(device.alloc_tensor(type, {shape_[0], count, shape_[1]}))
                     : device.alloc_tensor(type, {shape_[0], shape_[1], count});
}

std::vector<u64> Lines::key(std::initializer_list<u64> more) const {
  std::vector<u64> key{bucket(shape_[0]), bucket(shape_[1]), bucket(shape_[2]), are_across_,
                       width_};
  for (const u64 number : more) key.push_back(number);
  return key;
}

Team::Team(Teams teams)
    : form(teams),
      section_size(std::clamp(plane_dim() / spacing(), 1U, teams.size)),
      member(unit_pos() / spacing() % teams.size),
      number(teams.are_across ? unit_pos() % teams.count : unit_pos() / teams.size),
      line(cube_pos_x() * teams.count + number) {}

}  // namespace cubist::kernels
