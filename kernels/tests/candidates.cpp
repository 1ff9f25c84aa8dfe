#include "candidates.hpp"

#include "common/trials.hpp"

#include <algorithm>

namespace cubist::kernels {
namespace {

struct Turns {
  std::size_t current = 0, count = 1;
  bool are_taken = false;
} turns;

}  // namespace

// Outside `with_candidate`, every job takes the way of a small one.
bool is_worth_trials(u64 /*bytes*/) { return turns.are_taken; }

void run_fastest(const Device& /*device*/, std::string_view /*name*/,
                 const std::vector<u64>& /*key*/, const std::vector<Candidate>& candidates) {
  turns.count = std::max(turns.count, candidates.size());
  candidates[turns.current % candidates.size()].run();
}

void test::for_each_candidate(const std::function<void()>& work) {
  turns.count = 1;
  for (std::size_t number = 0; number < turns.count; ++number) with_candidate(number, work);
}

void test::with_candidate(std::size_t number, const std::function<void()>& work) {
  const std::unique_ptr<Turns, void (*)(Turns*)> resets(&turns,
                                                        [](Turns* all) { all->are_taken = false; });
  turns.are_taken = true;
  turns.current = number;
  work();
}

}  // namespace cubist::kernels
