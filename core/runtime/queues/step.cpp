#include "runtime/queues/step.hpp"

#include <cstring>

namespace cubist::runtime {

Step::Step(const Work& work)
    : kernel_(work.kernel != nullptr ? *work.kernel : nullptr),
      launch_(work.launch),
      arguments_(launch_.argument_bytes / sizeof(u64) + 1),
      ranges_(launch_.ranges, launch_.ranges + launch_.range_count),
      uses_(work.uses.begin(), work.uses.end()),
      touches_(work.touches.begin(), work.touches.end()) {
  if (kernel_) std::memcpy(arguments_.data(), launch_.arguments, launch_.argument_bytes);
  for (Touch& touch : touches_) {
    if (touch.spacing == nullptr) continue;
    touch.spacing = spacings_.emplace_back(std::make_shared<Spacing>(*touch.spacing)).get();
  }
}

cubist_launch Step::launch() const {
  cubist_launch launch = launch_;
  launch.arguments = arguments_.data();
  launch.ranges = ranges_.data();
  return launch;
}

std::vector<u64> Step::numbers() const {
  std::vector<u64> words = kernel_ ? arguments_ : std::vector{touches_[0].bytes};
  for (const Touch& touch : touches_) {
    if (kernel_) words[touch.argument / sizeof(u64)] = 0;
  }
  return words;
}

void Step::move(std::size_t range, const std::shared_ptr<Allocation>& to, u64 offset) {
  Touch& touch = touches_[range];
  // A range may start a little before its elements do.
  const u64 lead = (*touch.allocation)->block().offset + touch.offset - ranges_[range].offset;
  touch.allocation = &to;
  touch.offset = offset;
  ranges_[range].memory = to->block().handle;
  ranges_[range].offset = to->block().offset + offset - lead;
  uses_[range].usage = &to->usage();
  if (kernel_) arguments_[touch.argument / sizeof(u64)] = touch.address();
}

void Step::add_to(OpenDevice& device, const Destination& destination) const {
  add_work(device, destination, {launch(), uses_, touches_, kernel_ ? &kernel_ : nullptr});
}

}  // namespace cubist::runtime
