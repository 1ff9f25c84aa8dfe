#include "runtime/launch/specialisations.hpp"

#include "ir/fail.hpp"
#include "ir/fingerprint.hpp"
#include "runtime/os/exits.hpp"
#include "runtime/os/shelter.hpp"

#include <cubist/sdk/host_limits.hpp>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <thread>

namespace cubist::runtime {
namespace {

/// A kernel is traced again at each of its first launches, and then at each power of two.
constexpr u64 launches_traced_again = 8;

std::vector<u32> read_arguments_of(const ir::Kernel& kernel) {
  using enum ir::Opcode;
  std::set<u32> places;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    const auto add = [&](u64 number) {
      const ir::Root& root = kernel.roots[number];
      if (root.space == ir::Space::global) places.insert(root.offset);
    };
    if (op.code == store || op.code == store_if || op.code == tensor_store) return;
    if (ir::is_access(op.code)) return add(op.root());
    for (const u32 attribute : ir::root_attributes(op.code)) {
      if (op.attributes[attribute] < kernel.roots.size()) add(op.attributes[attribute]);
    }
  });
  return {places.begin(), places.end()};
}

TracedKernel describe(lang::Traced traced) {
  CompiledKernel described{.name = traced.kernel.name,
                           .digest = digest_of(ir::fingerprint(traced.kernel)),
                           .narrow_forms = std::move(traced.narrow_forms),
                           .messages = std::move(traced.messages),
                           .read_arguments = read_arguments_of(traced.kernel)};
  for (const lang::Message& message : described.messages) {
    const u32 words = lang::failure_layout::record + 1 + message.word_count;
    described.prints |= message.assertion.empty();
    if (!message.assertion.empty())
      described.failure_words = std::max(described.failure_words, words);
  }
  return {std::move(traced.kernel), std::move(described)};
}

TracedKernel trace_of(const Arguments& arguments, const detail::Call& call,
                      lang::Scrutiny scrutiny = lang::Scrutiny::full) {
  return sheltered("tracing", [&] {
    return describe(lang::trace(arguments.signature(), [&] { call.trace(); }, scrutiny));
  });
}

std::shared_ptr<const CompiledKernel> load(OpenDevice& device, TracedKernel traced) {
  const LoadingDrivers loading;
  traced.described.program = sheltered("compiling", [&] {
    return device.loader().load(std::move(traced.ir), traced.described.digest);
  });
  return std::make_shared<CompiledKernel>(std::move(traced.described));
}

void warn_if_prolific(OpenDevice& device, const Arguments& arguments, const detail::Call& call) {
  const auto culprit = device.kernels().note_specialisation(arguments.key());
  // The library's kernels serve every type and shape, which is nothing that a user could mend.
  if (!culprit || name_of(call).starts_with("cubist::kernels::")) return;
  const u32 position = arguments.position_of(*culprit);
  const std::string text = fmt::format(
      "cubist: kernel {} has been compiled more than {} times on {}, mostly because {}\n",
      name_of(call), KernelCache::most_specialisations, device.info.id,
      position == 0 ? "its cube_dim varies; keep to a few sizes"
                    : fmt::format("of argument {}, which specialises it; if that is a number, give "
                                  "its parameter a device type such as U32",
                                  position));
  std::fputs(text.c_str(), stderr);
}

std::shared_ptr<const CompiledKernel> first_use(OpenDevice& device, Arguments& arguments,
                                                const detail::Call& call) {
  KernelCache& cache = device.kernels();
  const std::vector<u64> key(arguments.key().begin(), arguments.key().end());
  KernelCache::Found found{.uses = 1,
                           .is_unsteady = arguments.hides_pointer(),
                           .is_general = cache.find(arguments.general_key()).is_general};
  if (found.is_general) arguments.generalise();
  found.kernel = load(device, trace_of(arguments, call));
  cache.keep(key, found);
  if (!found.is_general) warn_if_prolific(device, arguments, call);
  return found.kernel;
}

/// The key cannot show a global, or what lies behind a pointer. A kernel that is seen to depend on
/// one is traced at each launch from then on.
std::shared_ptr<const CompiledKernel> trace_again(OpenDevice& device, Arguments& arguments,
                                                  const detail::Call& call,
                                                  KernelCache::Found found) {
  const std::vector<u64> key(arguments.key().begin(), arguments.key().end());
  if (found.is_general) arguments.generalise();
  const CompiledKernel& before = *found.kernel;
  const CompiledKernel now = trace_of(arguments, call, lang::Scrutiny::none).described;
  if (now.digest == before.digest && now.messages == before.messages) return found.kernel;

  const bool has_missed_launches =
      found.uses > launches_traced_again && !found.is_unsteady && !arguments.has_pointer();
  // A value that goes back and forth then finds both of its kernels loaded.
  std::vector<u64> former = key;
  former.push_back(std::hash<std::string>()(before.digest));
  device.kernels().keep(former, found);
  found.is_unsteady = true;
  found.kernel = load(device, trace_of(arguments, call));
  device.kernels().keep(key, found);
  if (!has_missed_launches) return found.kernel;
  fail(ErrorCode::invalid_kernel,
       "launching {} on {}: it reads host state that has changed, such as a global, so up to {} "
       "launches before this one have used the old value; pass that value as a parameter",
       name_of(call), device.info.id, found.uses / 2 - 1);
}

}  // namespace

std::shared_ptr<const CompiledKernel> kernel_for(OpenDevice& device, Arguments& arguments,
                                                 const detail::Call& call, bool retraces) {
  KernelCache::Found found = device.kernels().find(arguments.key());
  if (!found.kernel) return first_use(device, arguments, call);
  const bool is_due = found.uses <= launches_traced_again || std::has_single_bit(found.uses) ||
                      found.is_unsteady || arguments.has_pointer();
  if (is_due && retraces) return trace_again(device, arguments, call, std::move(found));
  return std::move(found.kernel);
}

void Precompiler::add(Arguments& arguments, const detail::Call& call) {
  const CompiledKernel named{.name = name_of(call)};
  leave_unfilled(arguments.touches(), &named);
  const bool is_general = arguments.touches().empty();
  if (is_general) arguments.generalise();
  std::vector<u64> key(arguments.key().begin(), arguments.key().end());
  if (!keys_.insert(key).second) return;
  jobs_.push_back({std::move(key), trace_of(arguments, call), arguments.hides_pointer(), is_general,
                   is_optional_});
}

void Precompiler::leave_unfilled(std::span<const Touch> touches, const CompiledKernel* kernel) {
  put_off_.add(touches, kernel == nullptr && touches.size() == 1);
  for (const Touch& touch : touches) {
    if (!touch.is_written || !made_.contains(*touch.allocation)) continue;
    (*touch.allocation)->unfilled.add(touch.offset, touch.bytes, number_of(kernel));
  }
}

bool Precompiler::admits(std::span<const Touch> touches) {
  const bool can_run = std::ranges::all_of(touches, [&](const Touch& touch) {
    const Allocation& allocation = **touch.allocation;
    if (touch.is_written) return made_.contains(*touch.allocation);
    return !allocation.unfilled && !allocation.first_writes.is_waiting(touch.offset, touch.bytes);
  });
  if (!can_run) leave_unfilled(touches, nullptr);
  return can_run;
}

void Precompiler::add_optional(detail::Action<> work) {
  const bool before = std::exchange(is_optional_, true);
  try {
    work();
  } catch (...) {
    is_optional_ = before;
    throw;
  }
  is_optional_ = before;
}

void Precompiler::compile() {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> failures(jobs_.size());
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs_.size(); i = next++) {
      Job& job = jobs_[i];
      try {
        auto kernel = load(device_, std::move(job.traced));
        device_.kernels().keep(job.key, {.kernel = std::move(kernel),
                                         .is_unsteady = job.is_unsteady,
                                         .is_general = job.is_general});
      } catch (...) {
        if (!job.is_optional) failures[i] = std::current_exception();
      }
    }
  };
  {
    const std::size_t count = std::min<std::size_t>(sdk::HostLimits().core_count(), jobs_.size());
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < count) helpers.emplace_back(work);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all
    }
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace cubist::runtime
