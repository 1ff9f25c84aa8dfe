// Turns the IR into SPIR-V, for a plugin whose driver takes that.
#pragma once

#include <cubist/abi/ext/targets.h>
#include <cubist/sdk/details.hpp>
#include <cubist/sdk/guard.hpp>
#include <cubist/spirv/quirks.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cubist::spirv {

/// What a module may use, beyond what its cubist_target says. New ones go at the end.
enum class Trait {
  /// Kernel SPIR-V, as Level Zero and OpenCL take: 1.2, or 1.3 where it has plane ops. Without
  /// this, shader SPIR-V for Vulkan 1.3.
  kernel,
  debug_info,  ///< names and source lines
  /// 256 bytes of push constants, and not only 128.
  large_push,
  global_8bit,
  global_16bit,
  /// Shared memory may be seen as several types at once. Without it, it is all 32-bit words.
  shared_views,
  shared_8bit,
  shared_16bit,
  half,  ///< f16 arithmetic that rounds to nearest even and keeps subnormals
  global_f32_add,
  shared_f32_add,
  global_f64_add,
  shared_f64_add,
  plane_arithmetic,
  /// A subgroup is the lanes of one instruction stream, so `sync_plane` only orders memory.
  lockstep,
  /// The driver compiles for a CPU. If it is unknown, it gets the quirks of such drivers.
  on_cpu,
  /// SPV_KHR_float_controls2. Without it, GLSL's functions may ignore NaNs, infinities and -0.
  float_controls2,
  exact_fma,  ///< SPV_KHR_fma, for f32 and for any f64
  /// A kernel asks for subgroups of the target's plane size even where it has no plane ops.
  pins_subgroups,
  /// The two halves of a subgroup each hold the whole of a cooperative matrix that is a factor, as
  /// on RDNA 3. The shapes' layouts give each half its own elements, and the halves exchange them.
  doubled_factors,
  /// The driver's own loads can read a product's factors from tiles. Unless the matrices are
  /// opaque, the shapes' layouts are those in which such loads leave them.
  matrix_loads,
};

/// All that the writer knows of a target beyond its cubist_target, whose `details` carry it.
class Traits {
 public:
  Traits() = default;
  explicit Traits(const cubist_target& target);

  bool has(Trait trait) const { return (traits_ & bit(trait)) != 0; }
  void set(Trait trait, bool holds = true) { put(traits_, bit(trait), holds); }

  /// Picks the quirks from the table. Until this is called, the driver is unknown.
  void set_driver(Driver driver, const Version& version = {}) {
    driver_ = driver;
    version_ = version;
  }

  bool has(Quirk quirk) const {
    if ((switched_ & bit(quirk)) != 0) return (switched_on_ & bit(quirk)) != 0;
    return all_quirks.at(static_cast<std::size_t>(quirk)).affects(likely_driver(), version_);
  }

  /// Overrides the table.
  void set(Quirk quirk, bool holds = true) {
    switched_ |= bit(quirk);
    put(switched_on_, bit(quirk), holds);
  }

  /// As the user has set the options of `options_with_quirks`.
  void switch_quirks(const sdk::Settings& settings) {
    for (const QuirkInfo& row : all_quirks) {
      if (const auto is_on = settings.boolean(row.option)) set(row.quirk, *is_on);
    }
  }

  /// As a device's `quirks`, with the null at the end.
  std::vector<const char*> quirk_names() const {
    std::vector<const char*> names;
    for (const QuirkInfo& row : all_quirks) {
      if (has(row.quirk)) names.push_back(row.name);
    }
    names.push_back(nullptr);
    return names;
  }

  /// As a target's `details`.
  std::string details() const;

 private:
  static std::uint64_t bit(auto which) { return std::uint64_t{1} << static_cast<unsigned>(which); }
  static void put(std::uint64_t& bits, std::uint64_t mask, bool holds) {
    bits = holds ? bits | mask : bits & ~mask;
  }

  /// Intel's are the only known compilers of kernels, and lavapipe of shaders for a CPU.
  Driver likely_driver() const {
    if (driver_ != Driver::unknown) return driver_;
    if (has(Trait::kernel)) return has(Trait::on_cpu) ? Driver::intel_cpu : Driver::intel_gpu;
    return has(Trait::on_cpu) ? Driver::lavapipe : Driver::unknown;
  }

  std::uint64_t traits_ = 0, switched_ = 0, switched_on_ = 0;
  Driver driver_ = Driver::unknown;
  Version version_{};
};

inline Traits::Traits(const cubist_target& target) : Traits(sdk::details_of<Traits>(target)) {}
inline std::string Traits::details() const { return sdk::to_details(*this); }

/// A cubist_target that owns its texts.
struct Target {
  std::string name;
  /// Its size, name, details and shapes are not set.
  cubist_target limits{};
  Traits traits;
  /// For a shader, those of its cooperative matrices. For a kernel, those of Intel's
  /// `matrix_mad` built-ins. The sums are signed unless both factors are unsigned.
  std::vector<cubist_matrix_shape> matrix_shapes;

  /// Calls `use` with the whole, which is valid during that call.
  template <class Use>
  auto with_description(const Use& use) const {
    const std::string details = traits.details();
    cubist_target whole = limits;
    whole.size = sizeof whole;
    whole.name = name.c_str();
    whole.details = details.c_str();
    whole.matrix_shape_count = matrix_shapes.size();
    whole.matrix_shapes = matrix_shapes.data();
    return use(whole);
  }
};

/// Whether `Trait::matrix_loads` covers the shape.
bool has_wide_rows(const cubist_matrix_shape& shape);

// For the plugin's table, as they are.
std::uint32_t supports(const cubist_target* target, const cubist_op_query* op);
cubist_status compile(const cubist_target* target, const cubist_kernel* kernel,
                      const cubist_sink* code, const cubist_sink* error);

/// The `find` of ext/targets.h, over a function that throws where a name is unknown.
template <Target (*named)(std::string_view)>
cubist_status find(const char* name, const cubist_target_sink* sink, const cubist_sink* error) {
  return sdk::guard(error, [&] {
    named(name).with_description([&](const cubist_target& one) { sink->set(sink->context, &one); });
  });
}

/// A whole module, which also holds its Interface.
///
/// Planes of more than one unit need ballots, votes and shuffles, in subgroups that are full and of
/// the size asked for. In a shader they also need maximal reconvergence.
std::string write(const cubist_target& target, const cubist_kernel& kernel);

/// How to launch a module. Its one input is a block: the arguments, a word of zeros, and then the
/// address of the tables if there are any. A kernel takes it as a struct by value, and a shader as
/// push constants.
struct Interface {
  std::string entry;
  std::uint32_t cube_dim = 0;
  /// 0 if any will do.
  std::uint32_t subgroup_size = 0;
  /// A positive multiple of 8.
  std::uint32_t block_bytes = 0;
  /// Whether the block is too large to push. Then it is in memory, and its address is pushed.
  bool is_spilled = false;
  /// Constants to keep in device memory, at a multiple of 256.
  std::string tables;

  /// Where the block holds the address of the tables.
  std::uint32_t tables_at() const { return block_bytes - 8; }
  /// Writes `block_bytes` bytes.
  void fill_block(std::byte* block, const cubist_launch& launch,
                  std::uint64_t tables_address) const;
};

/// Throws sdk::Failure if the module did not come from `write`.
Interface interface_of(std::string_view module);

}  // namespace cubist::spirv
