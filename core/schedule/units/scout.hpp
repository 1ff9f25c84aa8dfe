// Runs a program's early scalars alone, to find what it is going to load.
#pragma once

#include "schedule/translator.hpp"

namespace cubist::schedule::units {

class Scout : public Translator {
 public:
  using Translator::Translator;

  void write(const Op& statement) override;

 protected:
  void write_block_op(const Op& /*op*/) override {}
};

/// Goes through the iterations of a loop that has one exit, ahead of the loop itself.
class LoopScout : Scout {
 public:
  /// Make it where the loop is about to start.
  LoopScout(const Translator& outer, const Op& loop);

  /// Takes the next iteration, if there is one, and calls `visit` with its scalars.
  void step(const std::function<void(const Values&)>& visit);
  /// The same with no branch, where nothing but `visit` reads memory. That is then always called,
  /// and told whether there is an iteration.
  void step(const std::function<void(const Values&, std::optional<Value> is_due)>& visit);

 private:
  const Op& loop_;
};

}  // namespace cubist::schedule::units
