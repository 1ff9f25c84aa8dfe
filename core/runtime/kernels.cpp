#include "runtime/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <thread>

namespace cubist::runtime {
namespace {

lang::Traced traced_for(const Arguments& arguments, const detail::Call& call) {
  return lang::trace(arguments.signature(), [&] { call.trace(); });
}

CompiledKernel load(OpenDevice& device, lang::Traced traced) {
  CompiledKernel compiled{.name = traced.kernel.name,
                          .narrow_forms = std::move(traced.narrow_forms)};
  if (!traced.messages.empty()) compiled.first_message = device.log().add_messages(traced.messages);
  compiled.program = device.loader().load(std::move(traced.kernel));
  return compiled;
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

}  // namespace

const CompiledKernel& kernel_for(OpenDevice& device, Arguments& arguments,
                                 const detail::Call& call) {
  KernelCache& cache = device.kernels();
  return cache.entry_for(arguments.key()).get([&] {
    const std::vector<u64> words = arguments.general_words();
    if (const auto* general = cache.find_general({words, arguments.key().structs})) return *general;
    CompiledKernel compiled = load(device, traced_for(arguments, call));
    warn_if_prolific(device, arguments, call);
    return compiled;
  });
}

void Precompiler::add(Arguments& arguments, const detail::Call& call) {
  const bool is_general = !arguments.has_memory();
  if (is_general) arguments.generalise();
  KernelCache::Entry& entry = device_.kernels().entry_for(arguments.key());
  if (is_general) entry.is_general = true;
  if (entry.is_ready() || std::ranges::count(jobs_, &entry, &Job::entry) != 0) return;
  jobs_.push_back({&entry, traced_for(arguments, call), is_optional_});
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
        job.entry->get([&] { return load(device_, std::move(job.traced)); });
      } catch (...) {
        if (!job.is_optional) failures[i] = std::current_exception();
      }
    }
  };
  {
    const std::size_t count =
        std::min<std::size_t>(std::thread::hardware_concurrency(), jobs_.size());
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < count) helpers.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace cubist::runtime
