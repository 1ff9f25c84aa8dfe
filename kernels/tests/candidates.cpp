#include "candidates.hpp"

#include "common/choice.hpp"

#include <algorithm>
#include <utility>

namespace cubist::kernels {
namespace {

struct Turns {
  std::size_t current = 0, count = 1;
  bool is_in_candidate = false;
} turns;

}  // namespace

// The dynamic linker takes a program's own definition before the library's. Outside
// `for_each_candidate` this one runs the first candidate, as the library's does for a small job.
void Machine::run_best(std::string_view /*name*/, const std::vector<u64>& /*key*/, u64 /*bytes*/,
                       const std::vector<Candidate>& candidates) const {
  if (std::exchange(turns.is_in_candidate, true)) return candidates[0].run();
  const std::unique_ptr<Turns, void (*)(Turns*)> leaves(
      &turns, [](Turns* all) { all->is_in_candidate = false; });
  turns.count = std::max(turns.count, candidates.size());
  candidates[turns.current % candidates.size()].run();
}

void test::for_each_candidate(const std::function<void()>& work) {
  turns.count = 1;
  for (std::size_t number = 0; number < turns.count; ++number) with_candidate(number, work);
}

void test::with_candidate(std::size_t number, const std::function<void()>& work) {
  const std::unique_ptr<Turns, void (*)(Turns*)> resets(&turns,
                                                        [](Turns* all) { all->current = 0; });
  turns.current = number;
  work();
}

}  // namespace cubist::kernels
