// Each quirk's code is written for the drivers that need it, and for no other.
#include "ir/export.hpp"
#include "ir/text.hpp"
#include "testing.hpp"

#include <cubist/spirv/writer.hpp>

#include <nlohmann/json.hpp>
#include <spirv/unified1/spirv.hpp11>

#include <cstring>
#include <fstream>
#include <sstream>

namespace cubist::spirv {
namespace {

using enum Driver;
using enum spv::Op;

constexpr std::array drivers{unknown, other, nvidia, lavapipe, mesa_gpu, intel_gpu, intel_cpu};

std::string source_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(SOURCE_FOLDER "/" + path).rdbuf();
  return text.str();
}

Traits traits_for(Driver driver, const Version& version = {}) {
  Traits traits;
  traits.set(Trait::kernel, driver == intel_gpu || driver == intel_cpu);
  traits.set(Trait::plane_arithmetic);
  traits.set_driver(driver, version);
  return traits;
}

Traits with(Traits traits, Quirk quirk, bool holds) {
  traits.set(quirk, holds);
  return traits;
}

Target target_with(const Traits& traits) {
  return {.limits = {.plane_dim = 16, .plane_dims = 16}, .traits = traits};
}

std::string code_for(const Traits& traits) {
  static const ir::Kernel kernel = ir::parse(source_file("sdk/tests/quirks.ir"), "quirks.ir");
  return target_with(traits).with_description(
      [](const cubist_target& target) { return write(target, *ir::Export(kernel, false).get()); });
}

int count_in(const std::string& code, spv::Op op) {
  std::vector<u32> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), code.size());
  int count = 0;
  for (std::size_t at = 5; at < words.size(); at += words[at] >> 16) {
    count += static_cast<spv::Op>(words[at] & 0xFFFF) == op ? 1 : 0;
  }
  return count;
}

struct Workaround {
  Quirk quirk;
  /// An instruction that it adds.
  spv::Op sign;
  std::vector<Driver> drivers;
};

TEST_CASE("a quirk's code is only where it belongs") {
  const std::vector<Workaround> workarounds{
      {Quirk::carried_bool, OpINotEqual, {nvidia, intel_gpu, unknown}},
      {Quirk::carried_minus_zero, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::saturating_u64_sum, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::narrow_bit_count, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::loop_count, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::typed_tests, OpLogicalNotEqual, {nvidia, unknown}},
      {Quirk::wrapping_local_index, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::shifted_index, OpBitwiseXor, {nvidia, unknown}},
      {Quirk::slow_division, OpExtInst, {nvidia}},
      {Quirk::f16_rounding,
       OpBitwiseXor,
       {nvidia, lavapipe, mesa_gpu, intel_gpu, intel_cpu, other, unknown}},
      {Quirk::constant_fma, OpIsNan, {lavapipe, mesa_gpu, unknown}},
      {Quirk::zero_operand, OpBitwiseXor, {lavapipe, mesa_gpu, unknown}},
      {Quirk::inactive_load, OpUndef, {lavapipe}},
      {Quirk::uniform_shuffle, OpGroupNonUniformBallot, {lavapipe}},
      {Quirk::plane_barrier, OpMemoryBarrier, {lavapipe}},
      {Quirk::joined_halves, OpBitwiseXor, {lavapipe}},
      {Quirk::logical_not, OpLogicalNotEqual, {intel_gpu, unknown}},
      {Quirk::float_negation, OpBitwiseXor, {intel_cpu}},
      {Quirk::early_local_load, OpConvertPtrToU, {intel_cpu}}};
  // The other three add no instruction: see below, and the Vulkan plugin's test.
  CHECK(workarounds.size() + 3 == all_quirks.size());

  for (const auto& [quirk, sign, affected] : workarounds) {
    for (const Driver driver : drivers) {
      CAPTURE(all_quirks.at(static_cast<std::size_t>(quirk)).name, driver);
      const Traits traits = traits_for(driver);
      const int on = count_in(code_for(with(traits, quirk, true)), sign);
      const int off = count_in(code_for(with(traits, quirk, false)), sign);
      CHECK(on > off);
      CHECK(count_in(code_for(traits), sign) ==
            (std::ranges::count(affected, driver) != 0 ? on : off));
    }
  }
}

TEST_CASE("a plane's reductions are left to the host only where they are faulty") {
  const auto claims_sums = [](const Traits& traits) {
    constexpr cubist_type word{CUBIST_U32, 1};
    const cubist_op_query sum{.size = sizeof sum, .code = CUBIST_OP_PLANE_SUM, .type = word};
    return target_with(traits).with_description(
        [&](const cubist_target& target) { return supports(&target, &sum) != 0; });
  };
  for (const Driver driver : drivers) CHECK(claims_sums(traits_for(driver)) == (driver != nvidia));
  CHECK(claims_sums(with(traits_for(nvidia), Quirk::plane_reductions, false)));
}

TEST_CASE("a small local array is padded only where it would become selects") {
  for (const Driver driver : drivers) {
    const Traits traits = traits_for(driver);
    const bool is_padded = code_for(traits) != code_for(with(traits, Quirk::local_selects, false));
    CHECK(is_padded == (driver == nvidia));
  }
}

TEST_CASE("a quirk ends with the version that is known to be free of it") {
  CHECK(traits_for(lavapipe, {25, 3, 9}).has(Quirk::zero_operand));
  CHECK(traits_for(lavapipe, {26, 2, 2}).has(Quirk::zero_operand));
  CHECK_FALSE(traits_for(lavapipe, {26, 2, 3}).has(Quirk::zero_operand));
  CHECK_FALSE(traits_for(lavapipe, {27, 0, 0}).has(Quirk::zero_operand));
  CHECK(traits_for(nvidia, {9999, 0, 0}).has(Quirk::carried_bool));
}

TEST_CASE("an unknown driver gets the quirks of the likeliest one") {
  const auto names_for = [](std::initializer_list<Trait> known) {
    Traits traits;
    for (const Trait trait : known) traits.set(trait);
    return traits.quirk_names();
  };
  CHECK(names_for({Trait::on_cpu}) == traits_for(lavapipe).quirk_names());
  CHECK(names_for({Trait::kernel}) == traits_for(intel_gpu).quirk_names());
  CHECK(names_for({Trait::kernel, Trait::on_cpu}) == traits_for(intel_cpu).quirk_names());
}

TEST_CASE("each quirk is part of a target's identity") {
  for (const QuirkInfo& row : all_quirks) {
    const Traits traits = traits_for(nvidia);
    CHECK(with(traits, row.quirk, !traits.has(row.quirk)).details() != traits.details());
  }
}

TEST_CASE("the manual and the schema have each quirk") {
  const std::string manual = source_file("docs/spirv.md");
  const auto plugins = nlohmann::json::parse(source_file("core/runtime/config/config.schema.json"))
                           .at("/properties/plugins/properties"_json_pointer);
  const auto is_in_schema = [&](const char* plugin, const char* name) {
    const auto& names = plugins.at(plugin).at("/properties/quirks/propertyNames/enum"_json_pointer);
    return std::count(names.begin(), names.end(), name) != 0;
  };
  for (const QuirkInfo& row : all_quirks) {
    CAPTURE(row.name);
    testing::check_contains(manual, {std::string("| `") + row.name + "` | " + row.fault});
    const auto affects = [&](Driver driver) { return row.affects(driver); };
    CHECK(is_in_schema("vulkan", row.name) ==
          std::ranges::any_of(std::array{unknown, other, nvidia, lavapipe, mesa_gpu}, affects));
    CHECK(is_in_schema("levelzero", row.name) == (affects(intel_gpu) || affects(intel_cpu)));
  }
}

}  // namespace
}  // namespace cubist::spirv
