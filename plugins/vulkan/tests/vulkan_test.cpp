// What the plugin asks of Vulkan, and what it makes of its errors. This program's own definitions
// of some calls come before the loader's.
#include "newer.hpp"
#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>
#include <spirv/unified1/spirv.hpp>

#include <cstdio>
#include <map>

namespace {

struct Watch {
  int submits = 0, barriers = 0, copies = 0;
  VkResult submit_result = VK_SUCCESS, wait_result = VK_SUCCESS, allocation_result = VK_SUCCESS;
  bool has_int64 = true, has_vulkan_1_3 = true, reconverges = true;
  std::optional<VkPhysicalDeviceType> type;
  std::optional<VkDriverId> driver;
  const char* driver_info = "";
  std::optional<uint32_t> driver_version;
  uint32_t max_allocations = UINT32_MAX;
  int barriers_before_dispatch = 0;
  VkMemoryBarrier2 last_barrier{};
  std::vector<uint32_t> last_shader;
} watch;

template <class Function>
Function* real(Function& /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
VkResult vkQueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2* work, VkFence fence) {
  ++watch.submits;
  if (watch.submit_result != VK_SUCCESS) return watch.submit_result;
  return real(vkQueueSubmit2, __func__)(queue, count, work, fence);
}

VkResult vkWaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  const bool fails = watch.wait_result != VK_SUCCESS;
  const VkResult result =
      real(vkWaitSemaphores, __func__)(device, info, fails ? UINT64_MAX : timeout);
  return fails ? watch.wait_result : result;
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  if (watch.allocation_result != VK_SUCCESS) return watch.allocation_result;
  return real(vkAllocateMemory, __func__)(device, info, callbacks, memory);
}

void vkCmdPipelineBarrier2(VkCommandBuffer commands, const VkDependencyInfo* info) {
  ++watch.barriers;
  watch.last_barrier = *info->pMemoryBarriers;
  real(vkCmdPipelineBarrier2, __func__)(commands, info);
}

void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  watch.barriers_before_dispatch = watch.barriers;
  real(vkCmdDispatch, __func__)(commands, x, y, z);
}

VkResult vkCreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* callbacks, VkShaderModule* module) {
  watch.last_shader.assign(info->pCode, info->pCode + info->codeSize / 4);
  return real(vkCreateShaderModule, __func__)(device, info, callbacks, module);
}

void vkCmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                     const VkBufferCopy* regions) {
  ++watch.copies;
  real(vkCmdCopyBuffer, __func__)(commands, from, to, count, regions);
}

void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  real(vkGetPhysicalDeviceFeatures2, __func__)(device, features);
  if (!watch.has_int64) features->features.shaderInt64 = VK_FALSE;
  using Reconvergence = cubist::vulkan::newer::ReconvergenceFeatures;
  for (auto* link = static_cast<VkBaseOutStructure*>(features->pNext); link != nullptr;
       link = link->pNext) {
    if (watch.reconverges || static_cast<uint32_t>(link->sType) != Reconvergence().sType) continue;
    reinterpret_cast<Reconvergence*>(link)->shaderMaximalReconvergence = VK_FALSE;
  }
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device,
                                   VkPhysicalDeviceProperties* properties) {
  real(vkGetPhysicalDeviceProperties, __func__)(device, properties);
  if (!watch.has_vulkan_1_3) properties->apiVersion = VK_API_VERSION_1_2;
  if (watch.type) properties->deviceType = *watch.type;
  if (watch.driver_version) properties->driverVersion = *watch.driver_version;
  uint32_t& most = properties->limits.maxMemoryAllocationCount;
  most = std::min(most, watch.max_allocations);
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                    VkPhysicalDeviceProperties2* properties) {
  real(vkGetPhysicalDeviceProperties2, __func__)(device, properties);
  for (auto* link = static_cast<VkBaseOutStructure*>(properties->pNext); link != nullptr;
       link = link->pNext) {
    if (!watch.driver || link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
      continue;
    auto& v12 = *reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(link);
    v12.driverID = *watch.driver;
    std::snprintf(v12.driverInfo, sizeof v12.driverInfo, "%s", watch.driver_info);
  }
}
// NOLINTEND(readability-identifier-naming)

namespace cubist {
namespace {

using testing::check_error;

/// Each config opens it anew.
Device open(const char* config = "{}") { return Device::open("vulkan:0", Config::parse(config)); }

Device fresh_device(const char* config = "{}") {
  watch = {};
  try {
    return open(config);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::no_device) throw;
    testing::skip(error.what());
  }
}

void add_one(Slice<const u32> in, Slice<u32> out) { out[0] = in[0] + 1; }

TEST_CASE("only launches that meet in memory get a barrier") {
  const Device device = fresh_device();
  const Buffer<u32> in = device.zeros<u32>(1), out = device.zeros<u32>(20);
  const auto barriers_for = [&](const Buffer<u32>& from, const Buffer<u32>& to) {
    watch.barriers = 0;
    device.launch<add_one>(units(1), from, to);
    return watch.barriers_before_dispatch;
  };
  barriers_for(in, out.slice(0, 1));
  for (u32 i = 1; i < 10; ++i) CHECK(barriers_for(in, out.slice(i, 1)) == 0);
  CHECK(barriers_for(out.slice(3, 1), out.slice(10, 1)) == 1);  // reads what was written
  CHECK(barriers_for(in, out.slice(4, 1)) == 0);
  CHECK(barriers_for(in, out.slice(3, 1)) == 1);  // writes what was read
  CHECK(barriers_for(in, out.slice(3, 1)) == 1);  // writes what was written

  // The validation layer does not see accesses by address.
  const VkMemoryBarrier2 barrier = watch.last_barrier;
  CHECK((barrier.srcStageMask & barrier.dstStageMask & VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT) !=
        0);
  const VkAccessFlags2 writes =
      VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT | VK_ACCESS_2_TRANSFER_WRITE_BIT;
  CHECK(barrier.srcAccessMask == writes);
  CHECK(barrier.dstAccessMask ==
        (writes | VK_ACCESS_2_SHADER_STORAGE_READ_BIT | VK_ACCESS_2_TRANSFER_READ_BIT));
  CHECK(out.read()[10] == 2);
}

TEST_CASE("a fence orders global memory, even before a kernel's first access to it") {
  const auto kernel = [](Slice<u32> data) {
    const Slice<u32> flag = shared<u32>(1, 0);
    const U32 seen = flag.atomic(0).load(MemoryOrder::acquire);
    If (unit_pos() == 0 && seen == 1) data[1] = data[0];
    If (unit_pos() == 64) data[0] = 7;
    If (unit_pos() == 64) flag.atomic(0).store(1, MemoryOrder::release);
  };
  const Device device = fresh_device();
  device.launch(kernel, {.cube_count = {1}, .cube_dim = {128}}, device.zeros<u32>(2));
  std::map<u32, u32> constants;
  int fences = 0;
  const std::vector<u32>& words = watch.last_shader;
  for (std::size_t at = 5; at < words.size(); at += words[at] >> 16) {
    const auto op = static_cast<spv::Op>(words[at] & 0xffff);
    if (op == spv::OpConstant) constants[words[at + 2]] = words[at + 3];
    if (op != spv::OpMemoryBarrier) continue;
    ++fences;
    CHECK((constants.at(words[at + 2]) & spv::MemorySemanticsUniformMemoryMask) != 0);
  }
  CHECK(fences >= 2);
}

TEST_CASE("the first launch starts at once, and a long run shares submits") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(1);
  watch.submits = 0;
  device.launch<add_one>(units(1), x, x);
  CHECK(watch.submits == 1);
  for (int i = 1; i < 2000; ++i) device.launch<add_one>(units(1), x, x);
  CHECK(watch.submits < 40);
  CHECK(x.read()[0] == 2000);
}

TEST_CASE("a graph is not recorded again when it is launched") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(1);
  const Graph graph = device.record([&] {
    for (int i = 0; i < 100; ++i) device.launch<add_one>(units(1), x, x);
  });
  watch.barriers = 0;
  graph.launch();
  CHECK(watch.barriers == 1);
  CHECK(x.read()[0] == 100);
}

TEST_CASE("transfers are staged only where memory is not shared") {
  const bool is_minimal = GENERATE(false, true);
  const Device device =
      fresh_device(is_minimal ? R"({"plugins": {"vulkan": {"minimal": true}}})" : "{}");
  watch.copies = 0;
  CHECK(device.upload<u32>({4, 5}).read() == std::vector<u32>{4, 5});
  if (is_minimal) CHECK(watch.copies == 2);
  if (!is_minimal && device.info().type == DeviceType::cpu) CHECK(watch.copies == 0);
}

TEST_CASE("a full device is an error that passes") {
  const Device device = fresh_device();
  watch.allocation_result = GENERATE(VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_ERROR_TOO_MANY_OBJECTS);
  check_error(ErrorCode::out_of_memory, {"buffers"}, [&] { device.alloc<u32>(1); });
  watch = {};
  CHECK(device.upload<u32>({7}).read()[0] == 7);
}

TEST_CASE("the limit on allocations is kept") {
  fresh_device();
  watch.max_allocations = 2;
  const Device device = open();
  constexpr std::size_t large = 1 << 20;  // smaller buffers share allocations
  const Buffer<u32> first = device.alloc<u32>(large);
  {
    const Buffer<u32> second = device.alloc<u32>(large);
    check_error(ErrorCode::out_of_memory, {"fewer buffers"}, [&] { device.alloc<u32>(large); });
  }
  CHECK(device.alloc<u32>(1).size() == 1);
}

TEST_CASE("a lost device is an error, and a new opening works") {
  const auto [call, result] =
      GENERATE(std::pair(&watch.wait_result, VK_ERROR_DEVICE_LOST),
               std::pair(&watch.submit_result, VK_ERROR_DEVICE_LOST),
               std::pair(&watch.submit_result, VK_ERROR_OUT_OF_HOST_MEMORY));
  {
    const Device device = fresh_device();
    const Buffer<u32> x = device.zeros<u32>(1);
    for (int i = 0; i < 2; ++i) device.launch<add_one>(units(1), x, x);
    *call = result;
    check_error(ErrorCode::device_lost, {"vulkan:0"}, [&] { device.wait(); });
    check_error(ErrorCode::device_lost, {"vulkan:0"}, [&] { x.read(); });
  }
  CHECK(fresh_device().upload<u32>({7}).read()[0] == 7);
}

TEST_CASE("a device is rejected with what it lacks") {
  fresh_device();
  watch = {.has_int64 = false};
  check_error(ErrorCode::no_device, {"lacks shaderInt64"}, [] { open(); });
  watch = {.has_vulkan_1_3 = false};
  check_error(ErrorCode::no_device, {"Vulkan 1.2", "1.3 is needed"}, [] { open(); });
}

TEST_CASE("a device with planes of one unit says why, and what cures it") {
  CHECK(fresh_device().info().slow_mode.find("planes") == std::string::npos);
  watch.reconverges = false;
  const DeviceInfo info = open().info();
  CHECK(info.capabilities.plane_dim == 1);
  testing::check_contains(info.slow_mode,
                          {"one unit", "VK_KHR_shader_maximal_reconvergence", "or later"});
}

TEST_CASE("a GPU says whether it is integrated, and has many compute units") {
  fresh_device();
  for (const auto type :
       {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU}) {
    watch.type = type;
    const DeviceInfo info = open().info();
    CHECK(info.is_integrated == (type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU));
    CHECK(info.compute_units >= 8);
  }
}

bool has_quirk(const Device& device, const char* name) {
  return std::ranges::count(device.info().quirks, name) != 0;
}

TEST_CASE("a device has the quirks of its driver and version") {
  fresh_device();
  const auto as = [](VkDriverId driver, const char* info, uint32_t version = 0) {
    watch = {.type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
             .driver = driver,
             .driver_info = info,
             .driver_version = version};
    return open();
  };
  using Names = std::vector<std::string>;
  CHECK(as(VK_DRIVER_ID_NVIDIA_PROPRIETARY, "580.65.06").info().quirks ==
        Names{"carried_bool", "carried_minus_zero", "saturating_u64_sum", "narrow_bit_count",
              "loop_count", "typed_tests", "wrapping_local_index", "local_selects", "shifted_index",
              "slow_division", "plane_reductions", "f16_rounding"});
  CHECK(as(VK_DRIVER_ID_MESA_RADV, "Mesa 25.0.7").info().quirks ==
        Names{"f16_rounding", "constant_fma", "zero_operand"});
  CHECK(as(VK_DRIVER_ID_ARM_PROPRIETARY, "v1.r48p0").info().quirks == Names{"f16_rounding"});
  CHECK(has_quirk(as(VK_DRIVER_ID_MESA_VENUS, "Mesa 25.0.7"), "carried_bool"));

  const auto lavapipe = [&](uint32_t major) {
    return as(VK_DRIVER_ID_MESA_LLVMPIPE, "Mesa", VK_MAKE_API_VERSION(0, major, 2, 3));
  };
  CHECK(has_quirk(lavapipe(25), "zero_operand"));
  CHECK_FALSE(has_quirk(lavapipe(26), "zero_operand"));
  CHECK(has_quirk(lavapipe(26), "matrix_lanes"));
}

TEST_CASE("the config switches each quirk by its name") {
  const auto count_bits = [](const char* config) {
    const Device device = fresh_device(config);
    const Buffer<u32> x = device.upload<u32>({7});
    device.launch([](Slice<u32> words) { words[0] = count_ones(words[0]); }, units(1), x);
    CHECK(x.read()[0] == 3);
    return std::pair(has_quirk(device, "narrow_bit_count"), watch.last_shader.size());
  };
  const auto on = count_bits(R"({"plugins": {"vulkan": {"quirks": {"Narrow_Bit_Count": true}}}})");
  const auto off =
      count_bits(R"({"plugins": {"vulkan": {"quirks": {"narrow_bit_count": false}}}})");
  CHECK((on.first && !off.first));
  CHECK(on.second > off.second);

  const auto refuses = [](const std::string& quirks,
                          std::initializer_list<std::string_view> parts) {
    check_error(ErrorCode::invalid_config, parts,
                [&] { Config::parse(R"({"plugins": {"vulkan": {"quirks": )" + quirks + "}}}"); });
  };
  refuses(R"({"carried_boll": true})",
          {"plugins.vulkan.quirks.carried_boll", R"(did you mean "carried_bool")", "matrix_lanes"});
  refuses(R"({"float_negation": true})", {"unknown key", "logical_not"});
  refuses(R"({"carried_bool": "off"})", {"plugins.vulkan.quirks.carried_bool", "true or false"});
  refuses(R"(["carried_bool"])", {"plugins.vulkan.quirks", "expected an object"});
}

#ifdef VK_KHR_shader_fma  // the newest of them
using namespace vulkan::newer;

template <class Own, class Official>
constexpr bool is_like(VkStructureType type, std::string_view extension = "") {
  if constexpr (requires { Own::extension; }) {
    if (extension != Own::extension) return false;
  }
  return sizeof(Own) == sizeof(Official) && Own().sType == static_cast<u32>(type);
}

static_assert(is_like<ReconvergenceFeatures, VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR>(
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
    VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME));
static_assert(is_like<FloatControls2Features, VkPhysicalDeviceShaderFloatControls2Features>(
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES,
    VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME));
static_assert(is_like<FmaFeatures, VkPhysicalDeviceShaderFmaFeaturesKHR>(
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FMA_FEATURES_KHR, VK_KHR_SHADER_FMA_EXTENSION_NAME));
static_assert(is_like<Bfloat16Features, VkPhysicalDeviceShaderBfloat16FeaturesKHR>(
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
    VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME));
static_assert(is_like<MatrixFeatures, VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
    VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME));
static_assert(is_like<MatrixProperties, VkCooperativeMatrixPropertiesKHR>(
    VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR));
static_assert(subgroup_scope == VK_SCOPE_SUBGROUP_KHR);
static_assert(std::array{Component::f16, Component::f32, Component::i8, Component::i32,
                         Component::u8, Component::u32, Component::bf16} ==
              std::array{
                  Component{VK_COMPONENT_TYPE_FLOAT16_KHR},
                  Component{VK_COMPONENT_TYPE_FLOAT32_KHR}, Component{VK_COMPONENT_TYPE_SINT8_KHR},
                  Component{VK_COMPONENT_TYPE_SINT32_KHR}, Component{VK_COMPONENT_TYPE_UINT8_KHR},
                  Component{VK_COMPONENT_TYPE_UINT32_KHR},
                  Component{VK_COMPONENT_TYPE_BFLOAT16_KHR}});
#endif

}  // namespace
}  // namespace cubist
