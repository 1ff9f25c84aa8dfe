#pragma once

#include "ir/levels.hpp"

#include <functional>

namespace cubist::ir {

/// Over which units each value is equal, in a kernel with flat exits and no variables.
class Uniformity {
 public:
  explicit Uniformity(const Kernel& kernel);

  cubist_uniformity of(Value value) const { return static_cast<cubist_uniformity>(levels_[value]); }

  /// Which units reach an op together.
  struct Control {
    cubist_uniformity level = CUBIST_CUBE_UNIFORM;
    /// How uniform the earlier `terminate_if` ops were.
    cubist_uniformity survivors = CUBIST_CUBE_UNIFORM;

    bool has_whole_planes() const {
      return level >= CUBIST_PLANE_UNIFORM && survivors >= CUBIST_PLANE_UNIFORM;
    }
  };

  /// Visits every op in program order, with its control.
  void walk(Region& body, const std::function<void(Op&, Control)>& visit) const;

  /// Of the iteration in which units leave.
  cubist_uniformity of_exits(const Region& loop_body) const;

 private:
  void walk(Region& region, Control control, const std::function<void(Op&, Control)>& visit) const;

  Levels levels_;
};

}  // namespace cubist::ir
