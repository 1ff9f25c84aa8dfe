#include "runtime/arguments.hpp"

#include "ir/fail.hpp"
#include "lang/literal.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cubist::runtime {
namespace {

// Their bytes are compared as part of a key.
static_assert(std::has_unique_object_representations_v<lang::Parameter>);
static_assert(std::has_unique_object_representations_v<lang::LaunchShape>);

double volume(const std::array<u32, 3>& size) { return 1.0 * size[0] * size[1] * size[2]; }
double volume(Dim3 size) { return volume(std::array{size.x, size.y, size.z}); }

}  // namespace

std::string name_of(const detail::Call& call) {
  constexpr std::string_view marker = "Kernel = ";
  std::string_view name = call.description();
  name = name.substr(0, name.rfind(']'));
  if (const auto at = name.find(marker); at != std::string_view::npos) {
    name.remove_prefix(at + marker.size());
  }
  return std::string(name.substr(name.starts_with('&') ? 1 : 0));
}

Arguments::Arguments(const OpenDevice& device, const Grid& grid, const detail::Call& call)
    : device_(device), call_(call) {
  set_grid(grid);
  add_to_key(reinterpret_cast<std::uintptr_t>(call.identity()));
  call.bind(*this);
  shape_.is_unaliased = is_unaliased();
  for (const u64 word : std::bit_cast<std::array<u64, 2>>(shape_)) add_to_key(word);
}

void Arguments::refuse(ErrorCode code, const std::string& message) const {
  fail(code, "launching {} on {}: {}", name_of(call_), device_.info.id, message);
}

void Arguments::set_grid(const Grid& grid) {
  const Capabilities& limits = device_.info.capabilities;
  Dim3 cube_count = grid.cube_count;
  shape_ = {.cube_dim = grid.cube_dim, .is_checked = grid.checked};
  if (grid.unit_count) {
    const u64 cubes =
        *grid.unit_count == 0 ? 0 : (*grid.unit_count - 1) / limits.preferred_cube_dim + 1;
    if (cubes > UINT32_MAX) {
      refuse(
          ErrorCode::unsupported,
          fmt::format("units({}) needs 2^32 cubes or more; let each unit loop", *grid.unit_count));
    }
    cube_count = Dim3(cubes);
    shape_.cube_dim = Dim3(limits.preferred_cube_dim);
    shape_.counts_units = true;
  }
  const Dim3 cube = shape_.cube_dim;
  if (volume(cube) == 0 || volume(cube) > limits.max_cube_dim) {
    refuse(volume(cube) == 0 ? ErrorCode::invalid_argument : ErrorCode::unsupported,
           fmt::format("a cube of {} x {} x {} units cannot run; use 1 to {} units in all", cube.x,
                       cube.y, cube.z, limits.max_cube_dim));
  }
  block_.grid = {.cube_count = {cube_count.x, cube_count.y, cube_count.z},
                 .first_cube = {},
                 .unit_count = grid.unit_count.value_or(0)};
  shape_.is_large = volume(cube_count) * volume(cube) > lang::max_small_size;
}

void Arguments::count_parameter() {
  if (++position_ <= max_parameters) return;
  refuse(ErrorCode::unsupported,
         fmt::format("it has more than {} parameters; pass some in a buffer", max_parameters));
}

template <class Value>
void Arguments::add_parameter(lang::Parameter parameter, const Value& value) {
  block_bytes_ = static_cast<u32>(ir::round_up(block_bytes_, std::min<u64>(sizeof value, 8)));
  parameter.offset = static_cast<u16>(block_bytes_);
  std::memcpy(&block_.parameters[block_bytes_ - sizeof block_.grid], &value, sizeof value);
  block_bytes_ += sizeof value;
  parameters_[parameter_count_++] = parameter;
  add_to_key(std::bit_cast<u64>(parameter));
}

void Arguments::add_slice(const detail::Bytes& bytes, ir::Scalar type, bool is_vector,
                          bool is_read_only) {
  count_parameter();
  lang::SliceArgument slice{.address = 0, .length = bytes.count};
  if (bytes.count != 0) {
    const Allocation& allocation = *bytes.allocation;
    if (allocation.device.get() != &device_) {
      const std::string& owner = allocation.device->info.id;
      refuse(ErrorCode::invalid_argument,
             fmt::format("argument {} is a buffer on {}{}; allocate one here, and use copy_from",
                         position_, owner, owner == device_.info.id ? " of another Config" : ""));
    }
    slice.address = allocation.memory.address + bytes.offset;
    ranges_[range_count_++] = {allocation.memory.handle, bytes.offset, bytes.size(),
                               is_read_only ? 0U : 1U};
    shape_.is_large |= bytes.size() > lang::max_small_size;
  }
  const u32 alignment = std::min(bytes.width * bytes.lane_size, lang::max_vector_alignment);
  add_parameter({.scalar = type,
                 .width = static_cast<u8>(bytes.width),
                 .is_vector = is_vector,
                 .is_read_only = is_read_only,
                 .is_aligned = (slice.address & (alignment - 1)) == 0},
                slice);
}

void Arguments::add_scalar(ir::Scalar type, lang::detail::Literal value) {
  count_parameter();
  if (!fits(type, value, lang::detail::Fit::exact)) {
    refuse(ErrorCode::invalid_argument,
           fmt::format("argument {} is {}, which does not fit {}; declare a type that holds it",
                       position_, to_string(value), ir::to_string(type)));
  }
  const u64 bits = bits_of(type, value);
  if (ir::Type(type).bits() == 64) return add_parameter({.scalar = type}, bits);
  add_parameter({.scalar = type}, static_cast<u32>(bits));
}

void Arguments::add_plain_number(u64 bits) {
  count_parameter();
  add_to_key(bits);
}

void Arguments::add_struct(StructValue value) {
  count_parameter();
  structs_[struct_count_++] = value;
}

bool Arguments::is_unaliased() const {
  for (u32 i = 0; i < range_count_; ++i) {
    for (u32 j = 0; j < i; ++j) {
      const cubist_range &a = ranges_[i], &b = ranges_[j];
      const bool overlap =
          a.memory == b.memory && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
      if (overlap && (a.is_written != 0 || b.is_written != 0)) return false;
    }
  }
  return true;
}

KernelKey Arguments::key() const {
  return {{key_.data(), key_words_}, {structs_.data(), struct_count_}};
}

lang::Signature Arguments::signature() const {
  return {.name = name_of(call_),
          .shape = shape_,
          .parameters = {parameters_.data(), parameter_count_},
          .argument_bytes = block_bytes_,
          .capabilities = device_.info.capabilities};
}

void Arguments::require_fit(const lang::NarrowForms& forms) const {
  if (!shape_.is_large) return;
  const auto require = [&](bool is_used, double highest, std::string_view form,
                           std::string_view wide) {
    if (!is_used || highest <= UINT32_MAX) return;
    refuse(ErrorCode::invalid_argument,
           fmt::format("{}() would reach {:.0f}, past 32 bits; use {}()", form, highest, wide));
  };
  const lang::GridArguments& grid = block_.grid;
  const double cubes = volume(grid.cube_count);
  const auto units = [&](double in_grid) {
    return shape_.counts_units ? std::min(static_cast<double>(grid.unit_count), in_grid) : in_grid;
  };
  require(forms.cube_count, cubes, "cube_count", "cube_count64");
  require(forms.cube_pos, cubes - 1, "cube_pos", "cube_pos64");
  require(forms.absolute_pos, units(cubes * volume(shape_.cube_dim)) - 1, "absolute_pos",
          "absolute_pos64");
  for (u32 axis = 0; axis < 3; ++axis) {
    require(forms.absolute_pos_axis[axis],
            units(1.0 * grid.cube_count[axis] * shape_.cube_dim[axis]) - 1,
            std::string("absolute_pos_") + "xyz"[axis],
            std::string("absolute_pos64_") + "xyz"[axis]);
  }
  for (const auto& [number, width] : forms.lengths) {
    const lang::Parameter& parameter = parameters_[number];
    lang::SliceArgument slice{};
    std::memcpy(&slice, &block_.parameters[parameter.offset - sizeof grid], sizeof slice);
    require(true, static_cast<double>(slice.length) * parameter.width / width, "len", "len64");
  }
}

cubist_launch Arguments::launch() const {
  return {.size = sizeof(cubist_launch),
          .arguments = &block_,
          .argument_bytes = block_bytes_,
          .range_count = range_count_,
          .ranges = ranges_.data()};
}

}  // namespace cubist::runtime

namespace cubist::detail {

void add_slice(runtime::Arguments& to, const Bytes& bytes, Scalar type, bool is_vector,
               bool is_read_only) {
  to.add_slice(bytes, type, is_vector, is_read_only);
}

void add_scalar(runtime::Arguments& to, Scalar type, lang::detail::Literal value) {
  to.add_scalar(type, value);
}

void add_plain_number(runtime::Arguments& to, u64 bits) { to.add_plain_number(bits); }

void add_struct(runtime::Arguments& to, const void* value, const KeyType& type) {
  to.add_struct({value, &type});
}

}  // namespace cubist::detail
