#include "runtime/launch/arguments.hpp"

#include "ir/fail.hpp"

#define XXH_INLINE_ALL
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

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
  if (grid.cluster_dim != Dim3()) set_cluster(grid.cluster_dim);
  add_to_key(call.identity());
  call.bind(*this);
  type_waiting_scalars();
  position_ = 0;
  shape_.is_unaliased = is_unaliased();
  for (const u64 word : std::bit_cast<std::array<u64, 3>>(shape_)) add_to_key(word);
}

void Arguments::refuse(ErrorCode code, const std::string& message) const {
  fail(code, "launching {} on {}: {}", name_of(call_), device_.info.id, message);
}

void Arguments::refuse_argument(const std::string& fault) const {
  refuse(ErrorCode::invalid_argument, fmt::format("argument {} {}", position_, fault));
}

void Arguments::set_grid(const Grid& grid) {
  const Capabilities& limits = device_.info.capabilities;
  Dim3 cube_count = grid.cube_count;
  shape_ = {.cube_dim = grid.cube_dim, .is_checked = grid.checked};
  const int counts_given = int{grid.cube_count != Dim3()} + int{grid.unit_count.has_value()} +
                           int{grid.cube_count_buffer.has_value()};
  if (counts_given > 1) {
    refuse(ErrorCode::invalid_argument,
           "its grid is counted in two ways; give one of cube_count, units(n) and cubes_from");
  }
  if (const auto& buffer = grid.cube_count_buffer) {
    std::array<u32, 3> counts{1, 1, 1};
    if (buffer->empty() || buffer->size() > counts.size()) {
      refuse(ErrorCode::invalid_argument,
             fmt::format(
                 "cubes_from takes a count for 1 to 3 axes, and its buffer has {}; pass a slice",
                 buffer->size()));
    }
    buffer->read({counts.data(), buffer->size()});
    cube_count = Dim3(counts[0], counts[1], counts[2]);
  } else if (grid.unit_count) {
    cube_count = cubes_for_units(grid);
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

Dim3 Arguments::cubes_for_units(const Grid& grid) {
  Dim3& cube = shape_.cube_dim;
  if (cube.y != 1 || cube.z != 1) {
    refuse(ErrorCode::invalid_argument,
           fmt::format("units(n) lie along x, and its cube_dim is {} x {} x {}; give x alone, or "
                       "use a cube_count",
                       cube.x, cube.y, cube.z));
  }
  if (cube.x == 0) cube.x = device_.info.capabilities.preferred_cube_dim;
  shape_.counts_units = true;
  const u64 units = *grid.unit_count, cubes = units == 0 ? 0 : (units - 1) / cube.x + 1;
  if (cubes <= UINT32_MAX) return {cubes};
  refuse(ErrorCode::unsupported,
         fmt::format("units({}) needs 2^32 cubes or more; let each unit loop", units));
}

void Arguments::set_cluster(Dim3 cluster) {
  if (volume(cluster) == 0 || volume(cluster) > ir::max_cluster_dim) {
    refuse(ErrorCode::invalid_argument,
           fmt::format("a cluster of {} x {} x {} cubes cannot run; use 1 to {} cubes in all",
                       cluster.x, cluster.y, cluster.z, ir::max_cluster_dim));
  }
  for (u32 axis = 0; axis < 3; ++axis) {
    const u32 count = block_.grid.cube_count.at(axis);
    if (count % cluster[axis] != 0) {
      refuse(ErrorCode::invalid_argument,
             fmt::format("{} cubes on {} do not fill clusters of {}; launch {}", count, "xyz"[axis],
                         cluster[axis], ir::round_up(count, cluster[axis])));
    }
    shape_.cluster_dim.at(axis) = static_cast<u16>(cluster[axis]);
  }
}

void Arguments::count_parameter() {
  if (++part_count_ <= max_parameters) return;
  refuse(ErrorCode::unsupported,
         fmt::format("it has more than {} parameters; pass some in a buffer", max_parameters));
}

template <class Value>
void Arguments::add_parameter(lang::Parameter parameter, const Value& value) {
  if (sizeof value >= 8 && block_bytes_ % 8 != 0) {
    // The gap is cleared, so that equal arguments are equal bytes.
    std::memset(&block_.parameters[block_bytes_ - sizeof block_.grid], 0, 4);
    block_bytes_ += 4;
  }
  parameter.offset = static_cast<u16>(block_bytes_);
  std::memcpy(&block_.parameters[block_bytes_ - sizeof block_.grid], &value, sizeof value);
  block_bytes_ += sizeof value;
  parameter_words_[parameter_count_] = static_cast<u16>(key_words_);
  parameters_[parameter_count_++] = parameter;
  add_to_key(std::bit_cast<u64>(parameter));
}

cubist_range Arguments::reach_of(const detail::Bytes& bytes, bool is_written) const {
  cubist_range range = range_of(bytes, is_written);
  const u64 before = address_of(bytes) % 4;
  const u64 in_words = ir::round_up(before + range.bytes, 4);
  if (in_words == range.bytes || !device_.compiler().lowering().widens_accesses()) return range;
  if (before > bytes.offset || bytes.offset - before + in_words > bytes.allocation->block().bytes) {
    refuse_argument(
        "shares a 32-bit word with memory that is not wrapped, and this device moves narrow "
        "elements as whole words; wrap whole words, and pass a slice");
  }
  range.offset -= before;
  range.bytes = in_words;
  return range;
}

void Arguments::add_slice(const detail::Bytes& bytes, ir::Scalar type, bool is_vector,
                          bool is_read_only) {
  count_parameter();
  if (!is_vector && bytes.width != 1) {
    refuse_argument("holds vectors; take a Slice of Vec, or pass vectorized(1)");
  }
  lang::SliceArgument slice{.address = 0, .length = bytes.count};
  if (bytes.count != 0) {
    const Allocation& allocation = *bytes.allocation;
    if (allocation.device.get() != &device_) {
      const std::string& owner = allocation.device->info.id;
      refuse_argument(fmt::format("is a buffer on {}{}; allocate one here, and use copy_from",
                                  owner, owner == device_.info.id ? " of another Config" : ""));
    }
    slice.address = address_of(bytes);
    uses_[range_count_] = use_of(bytes, !is_read_only);
    touches_[range_count_] = reading(bytes);
    touches_[range_count_].scalar = type;
    touches_[range_count_].argument = static_cast<u16>(ir::round_up(block_bytes_, 8));
    touches_[range_count_].is_written = !is_read_only;
    ranges_[range_count_++] = reach_of(bytes, !is_read_only);
    shape_.is_large |= bytes.size() > lang::max_small_size;
  }
  const u32 alignment = std::min(bytes.width * bytes.lane_size, lang::max_vector_alignment);
  add_parameter({.scalar = type,
                 .width = static_cast<u8>(bytes.width),
                 .is_vector = is_vector,
                 .is_read_only = is_read_only,
                 .is_aligned = !is_vector || (slice.address & (alignment - 1)) == 0},
                slice);
}

void Arguments::require_fit(ir::Scalar type, const detail::Literal& value) const {
  if (fits(type, value, lang::detail::Fit::exact)) return;
  refuse_argument(fmt::format("is {}, which does not fit {}; declare a type that holds it",
                              to_string(value), ir::to_string(type)));
}

void Arguments::add_scalar(ir::Scalar type, const detail::Literal& value) {
  count_parameter();
  require_fit(type, value);
  const u64 bits = bits_of(type, value);
  if (ir::Type(type).bits() == 64) return add_parameter({.scalar = type}, bits);
  add_parameter({.scalar = type}, static_cast<u32>(bits));
}

// After Granlund and Montgomery, "Division by invariant integers using multiplication".
void Arguments::add_divisor(ir::Scalar type, const detail::Literal& value) {
  add_scalar(type, value);
  const u32 bits = ir::Type(type).bits();
  const u64 size = value.is_negative ? 0 - value.bits : value.bits;
  std::array<u64, 3> parts{0, bits - 1, 1};  // these shift everything out
  if (size != 0) {
    __extension__ using Wide = unsigned __int128;
    const u64 log = std::bit_width(size - 1), first_shift = std::min<u64>(log, 1);
    parts = {static_cast<u64>((((Wide{1} << log) - size) << bits) / size + 1), first_shift,
             log - first_shift};
  }
  for (const u64 part : parts) add_scalar(ir::integer(bits, false), detail::Literal(part));
}

void Arguments::bind_placeholder(u32 placeholder, ir::Scalar type) {
  const std::string fault = lang::detail::bind_placeholder(bindings_, placeholder, type);
  if (!fault.empty()) refuse_argument("has the wrong type: " + fault);
}

// The slice that binds its type puts that in the key.
void Arguments::add_placeholder_scalar(u32 placeholder, const detail::Literal& value) {
  count_parameter();
  waiting_.push_back({placeholder, position_, parameter_count_, value});
  add_parameter({}, u64{0});
}

void Arguments::type_waiting_scalars() {
  for (const WaitingScalar& waiting : waiting_) {
    position_ = waiting.position;
    lang::Parameter& parameter = parameters_[waiting.parameter];
    parameter.scalar = bindings_.at(waiting.placeholder);
    if (parameter.scalar == ir::Scalar{}) {
      refuse_argument(
          fmt::format("is an {}, whose type no slice gives; declare a fixed type, and cast it",
                      lang::detail::placeholder_name(waiting.placeholder)));
    }
    require_fit(parameter.scalar, waiting.value);
    const u64 bits = bits_of(parameter.scalar, waiting.value);
    std::memcpy(&block_.parameters[parameter.offset - sizeof block_.grid], &bits, sizeof bits);
  }
}

void Arguments::add_plain_number(u64 bits) {
  count_parameter();
  add_to_key(bits);
}

void Arguments::spell(const void* bytes, u64 size) {
  const auto* const first = static_cast<const char*>(bytes);
  spelling_.insert(spelling_.end(), first, first + size);
}

void Arguments::note_opaque(const void* bytes, u64 size) {
  for (u64 at = 0; at + sizeof(void*) <= size; at += sizeof(void*)) {
    std::memcpy(&opaque_words_.emplace_back(), static_cast<const char*>(bytes) + at, sizeof(void*));
  }
}

bool Arguments::hides_pointer() const {
  const auto page_bytes = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  return std::ranges::any_of(opaque_words_, [&](std::uintptr_t word) {
    unsigned char is_resident = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only asked whether the page is mapped
    return mincore(reinterpret_cast<void*>(word - word % page_bytes), 1, &is_resident) == 0;
  });
}

void Arguments::end_plain_value() {
  const XXH128_hash_t hash = XXH3_128bits(spelling_.data(), spelling_.size());
  add_plain_number(hash.low64);
  add_to_key(hash.high64);
  spelling_.clear();
}

void Arguments::space_out(const detail::TensorBytes& tensor) {
  touches_[range_count_ - 1].spacing = &spacings_.emplace_front(spacing_of(tensor));
}

bool Arguments::is_unaliased() const {
  const auto start_of = [&](u32 range) {
    const Block& block = (*touches_[range].allocation)->block();
    return block.address + (ranges_[range].offset - block.offset);
  };
  for (u32 i = 0; i < range_count_; ++i) {
    for (u32 j = 0; j < i; ++j) {
      const cubist_range &a = ranges_[i], &b = ranges_[j];
      if (a.is_written == 0 && b.is_written == 0) continue;
      // By address, since the same foreign memory may be wrapped twice.
      const u64 first = start_of(i), second = start_of(j);
      if (first < second + b.bytes && second < first + a.bytes) return false;
    }
  }
  return true;
}

std::vector<u64> Arguments::general_key() const {
  std::vector<u64> words(key_.begin(), key_.begin() + key_words_);
  for (u32 i = 0; i < parameter_count_; ++i) {
    auto parameter = std::bit_cast<lang::Parameter>(words[parameter_words_[i]]);
    parameter.is_aligned &= !parameter.is_vector;
    words[parameter_words_[i]] = std::bit_cast<u64>(parameter);
  }
  lang::LaunchShape shape = shape_;
  shape.is_unaliased = false;
  std::ranges::copy(std::bit_cast<std::array<u64, 3>>(shape), words.end() - 3);
  return words;
}

void Arguments::generalise() {
  std::ranges::copy(general_key(), key_.begin());
  for (u32 i = 0; i < parameter_count_; ++i) parameters_[i].is_aligned &= !parameters_[i].is_vector;
  shape_.is_unaliased = false;
}

lang::Signature Arguments::signature() const {
  return {.name = name_of(call_),
          .shape = shape_,
          .parameters = {parameters_.data(), parameter_count_},
          .argument_bytes = block_bytes_,
          .capabilities = device_.info.capabilities};
}

void Arguments::fit_to(const CompiledKernel& kernel) {
  for (Touch& touch : std::span(touches_.data(), range_count_)) {
    touch.is_read = std::ranges::binary_search(kernel.read_arguments, touch.argument);
  }
  if (shape_.is_large) require_fit(kernel.narrow_forms);
}

void Arguments::require_fit(const lang::NarrowForms& forms) const {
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

void next_argument(runtime::Arguments& to) { to.next_argument(); }

void add_slice(runtime::Arguments& to, const Bytes& bytes, Scalar type, bool is_vector,
               bool is_read_only) {
  to.add_slice(bytes, type, is_vector, is_read_only);
}

void add_scalar(runtime::Arguments& to, Scalar type, const Literal& value) {
  to.add_scalar(type, value);
}

void add_divisor(runtime::Arguments& to, Scalar type, const Literal& value) {
  to.add_divisor(type, value);
}

void refuse_type(runtime::Arguments& to, Scalar wanted, Scalar given) {
  to.refuse_argument(
      fmt::format("holds {}, and its parameter takes {}; pass that, or take a placeholder type",
                  ir::to_string(given), ir::to_string(wanted)));
}

void bind_placeholder(runtime::Arguments& to, u32 placeholder, Scalar given) {
  to.bind_placeholder(placeholder, given);
}

void add_placeholder_scalar(runtime::Arguments& to, u32 placeholder, const Literal& value) {
  to.add_placeholder_scalar(placeholder, value);
}

void refuse_narrowing(const Literal& value) {
  fail(ErrorCode::invalid_argument,
       "the argument {} does not fit its plain parameter; declare a type that holds it",
       to_string(value));
}

void add_plain_number(runtime::Arguments& to, u64 bits) { to.add_plain_number(bits); }

u64 new_identity() {
  static std::atomic<u64> last = 0;
  return ++last;
}

void spell_bytes(runtime::Arguments& to, const void* bytes, u64 size) { to.spell(bytes, size); }

// Once a shared library has been unloaded, another function may come to lie at the same address.
void spell_function(runtime::Arguments& to, void (*function)()) {
  std::array<u64, 2> words{reinterpret_cast<std::uintptr_t>(function)};
  const auto count_unloads = [](dl_phdr_info* info, std::size_t /*size*/, void* count) {
    *static_cast<u64*>(count) = info->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(count_unloads, &words[1]);
  to.spell(words.data(), sizeof words);
}

void spell_negative_zeros(runtime::Arguments& to, const void* bytes, u64 size) {
  for (u64 at = 0; at + sizeof(u32) <= size; at += sizeof(u32)) {
    u32 word = 0;
    std::memcpy(&word, static_cast<const char*>(bytes) + at, sizeof word);
    if (word == 1U << 31) to.spell(&at, sizeof at);  // an f32, or the upper half of an f64
  }
}

void spell_pointer(runtime::Arguments& to) { to.spell_pointer(); }

void note_opaque(runtime::Arguments& to, const void* bytes, u64 size) {
  to.note_opaque(bytes, size);
}

void end_plain_value(runtime::Arguments& to) { to.end_plain_value(); }

}  // namespace cubist::detail
