#include "runtime/launch/specialisations.hpp"

#include "ir/fail.hpp"
#include "ir/fingerprint.hpp"
#include "runtime/os/exits.hpp"
#include "runtime/os/shelter.hpp"
#include "schedule/schedule.hpp"

#include <algorithm>
#include <bit>

namespace cubist::runtime {
namespace {

/// A kernel is traced again at each of its first launches, and then at each power of two.
constexpr u64 launches_traced_again = 8;

auto read_addresses_of(const ir::Kernel& kernel) {
  using enum ir::Opcode;
  const ir::Packing packing(*kernel.interface);
  decltype(CompiledKernel::read_addresses) places;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    if (op.code == store || op.code == store_if || op.code == tensor_store) return;
    ir::for_each_root(op, [&](u64 number) {
      if (number >= kernel.roots.size()) return;
      if (const auto& address = kernel.roots[number].address)
        places.set(packing.find(*address)->offset / 8);
    });
  });
  return places;
}

TracedKernel describe(ir::Kernel kernel) {
  CompiledKernel described{.name = kernel.name,
                           .digest = digest_of(ir::fingerprint(kernel)),
                           .narrow_forms = kernel.interface->narrow_forms,
                           .messages = kernel.interface->messages,
                           .read_addresses = read_addresses_of(kernel)};
  for (const ir::Message& message : described.messages) {
    const u32 words = ir::failure_layout::record + 1 + message.word_count();
    described.prints |= message.assertion.empty();
    if (!message.assertion.empty())
      described.failure_words = std::max(described.failure_words, words);
  }
  return {std::move(kernel), std::move(described)};
}

std::shared_ptr<const CompiledKernel> first_use(OpenDevice& device, Launch& launch,
                                                const Grid& grid) {
  KernelCache& cache = device.kernels();
  const KernelKey key = launch.key.words();
  KernelCache::Found found{.uses = 1,
                           .is_unsteady = launch.arguments.plain.hides_pointer(),
                           .is_general = cache.find(launch.general_key()).is_general};
  if (found.is_general) launch.generalise();
  found.kernel = load(device, trace_of(launch));
  cache.keep(key, found);
  if (!found.is_general && grid.warns_of_recompiles) warn_if_prolific(device, launch);
  return found.kernel;
}

/// The key cannot show a global, or what lies behind a pointer. A kernel that is seen to depend on
/// one is traced at each launch from then on.
std::shared_ptr<const CompiledKernel> trace_again(OpenDevice& device, Launch& launch,
                                                  KernelCache::Found found) {
  const KernelKey key = launch.key.words();
  if (found.is_general) launch.generalise();
  const CompiledKernel& before = *found.kernel;
  const CompiledKernel now = trace_of(launch, tracing::Scrutiny::none).described;
  if (now.digest == before.digest && now.messages == before.messages) return found.kernel;

  const bool has_missed_launches = found.uses > launches_traced_again && !found.is_unsteady &&
                                   !launch.arguments.plain.has_pointer();
  // A value that goes back and forth then finds both of its kernels loaded.
  std::vector<u64> former = launch.key.copy();
  former.push_back(std::hash<std::string>()(before.digest));
  device.kernels().keep(former, found);
  found.is_unsteady = true;
  found.kernel = load(device, trace_of(launch));
  device.kernels().keep(key, found);
  if (!has_missed_launches) return found.kernel;
  fail(ErrorCode::invalid_kernel,
       "launching {} on {}: it reads host state that has changed, such as a global, so up to {} "
       "launches before this one have used the old value; pass that value as a parameter",
       launch.source.name(), device.info.id, found.uses / 2 - 1);
}

}  // namespace

TracedKernel trace_of(const Launch& launch, tracing::Scrutiny scrutiny) {
  return sheltered(
      "tracing", [&] { return describe(launch.source.specialise(launch.signature(), scrutiny)); });
}

std::shared_ptr<const CompiledKernel> load(OpenDevice& device, TracedKernel traced) {
  const LoadingDrivers loading;
  traced.described.program = sheltered("compiling", [&] {
    traced.described.is_persistent =
        schedule::is_persistent(traced.ir, device.compiler().lowering());
    return device.loader().load(std::move(traced.ir), traced.described.digest);
  });
  return std::make_shared<CompiledKernel>(std::move(traced.described));
}

std::shared_ptr<const CompiledKernel> kernel_for(OpenDevice& device, Launch& launch,
                                                 const Grid& grid) {
  KernelCache::Found found = device.kernels().find(launch.key.words());
  if (!found.kernel) return first_use(device, launch, grid);
  const bool is_due = found.uses <= launches_traced_again || std::has_single_bit(found.uses) ||
                      found.is_unsteady || launch.arguments.plain.has_pointer();
  if (is_due && grid.retraces) return trace_again(device, launch, std::move(found));
  return std::move(found.kernel);
}

}  // namespace cubist::runtime
