// What a plugin says of itself, and how it says no.
#include "harness/direct_calls.hpp"

#include <bit>

namespace cubist::conformance::abi {
namespace {

using runtime::Sink;

TEST_CASE("a device's description makes sense", "[abi][load]") {
  const DeviceInfo& info = listed().info;
  CHECK(listed().compiler->plugin().version() != nullptr);
  CHECK_FALSE(info.name.empty());
  CHECK_FALSE(info.driver.empty());
  CHECK_FALSE(info.target.empty());
  CHECK(info.compute_units > 0);

  const cubist_target& target = listed().compiler->target();
  CHECK((target.plane_dims & target.plane_dim) != 0);
  CHECK(std::bit_floor(target.plane_dims) <= 64);
}

TEST_CASE("a device keeps its index, also while it is open", "[abi][load]") {
  const Opening opening;
  std::vector<std::string> names;
  using Add = runtime::Callback<cubist_device_info>;
  Add add([&](const cubist_device_info* device) { names.emplace_back(device->name); });
  const cubist_device_sink sink{sizeof sink, &add, Add::call};
  const Sink message;
  CHECK(calls().list_devices(listed().compiler->plugin().settings(), &sink, message.get()) ==
        CUBIST_OK);
  REQUIRE(listed().info.index < names.size());
  CHECK(names[listed().info.index] == listed().info.name);
}

TEST_CASE("running out of memory has its own code, and changes nothing", "[abi][transfers]") {
  Opening opening;
  const Memory memory = opening.upload({7});
  for (const u64 bytes : {u64{1} << 56, u64{0} - 256}) {
    CAPTURE(bytes);
    Memory none;
    const Sink message;
    CHECK(calls().allocate(opening.device, bytes, &none.handle, &none.address, message.get()) ==
          CUBIST_OUT_OF_MEMORY);
    CHECK_FALSE(message.text.empty());
  }
  CHECK(opening.download(memory, 1) == Words{7});
  CHECK(opening.download(opening.upload({8}), 1) == Words{8});
}

TEST_CASE("ops and types of a later version are not claimed", "[abi][load]") {
  const auto claims = [](u32 code, u16 scalar) {
    const std::array<cubist_type, 2> types{{{scalar, 1}, {scalar, 1}}};
    const ir::Attributes attributes{};
    const cubist_op_query op{.size = sizeof op,
                             .code = code,
                             .type = types[0],
                             .operand_count = 2,
                             .result_count = 1,
                             .operands = types.data(),
                             .results = types.data(),
                             .attributes = attributes.data()};
    return calls().supports(&listed().compiler->target(), &op) != 0;
  };
  const u32 next_op = sdk::opcode_limit;
  for (const u32 code : {next_op, 60000U, UINT32_MAX}) {
    CAPTURE(code);
    CHECK_FALSE(claims(code, CUBIST_U32));
  }
  const u32 next_scalar = static_cast<u32>(sdk::all_scalars.back().scalar) + 1;
  for (const u32 scalar : {next_scalar, 60000U}) {
    CAPTURE(scalar);
    CHECK_FALSE(claims(CUBIST_OP_ADD, static_cast<u16>(scalar)));
    CHECK_FALSE(claims(CUBIST_OP_MIN, static_cast<u16>(scalar)));
  }
}

TEST_CASE("unknown extensions and targets are refused", "[abi][load]") {
  const runtime::Plugin& plugin = listed().compiler->plugin();
  const auto has = [&](const char* name, u32 version) {
    return calls().extension && calls().extension(name, version) != nullptr;
  };
  CHECK_FALSE(has("cubist.unheard_of", 1));
  CHECK_FALSE(has("", 1));
  for (const char* name : {CUBIST_EXT_TARGETS, CUBIST_EXT_BINARIES, CUBIST_EXT_TIMESTAMPS}) {
    CHECK_FALSE(has(name, 60000));
  }
  if (!has(CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION)) return;

  const runtime::TargetCalls targets = plugin.targets();
  bool was_described = false;
  using Set = runtime::Callback<cubist_target>;
  Set set([&](const cubist_target* /*target*/) { was_described = true; });
  const cubist_target_sink sink{sizeof sink, &set, Set::call};
  const Sink message;
  CHECK(targets.find("unheard_of", &sink, message.get()) == CUBIST_UNSUPPORTED);
  CHECK_FALSE(message.text.empty());
  CHECK_FALSE(was_described);
}

// This is what lets a missing feature excuse other cases.
TEST_CASE("a kernel that needs a feature runs if it is declared, and is refused if not", "[abi]") {
  Opening opening;
  for (const auto& entry : ir::feature_names) {
    const auto [name, feature] = entry;
    CAPTURE(entry.first);
    ir::Kernel kernel = step_kernel();
    kernel.features = static_cast<u64>(feature);
    if (!listed().info.capabilities.has(feature)) {
      testing::check_error(ErrorCode::unsupported, {name, "lacks"}, [&] { compile(kernel); });
      kernel.features = 0;
    }
    const Memory memory = opening.upload({1});
    opening.launch(opening.load(compile(kernel)), memory, 1, 1);
    CHECK(opening.download(memory, 1) == Words{4});
  }
}

}  // namespace
}  // namespace cubist::conformance::abi
