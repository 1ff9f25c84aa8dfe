// The rules of declarations, scopes and control flow.
#include "ir/verify.hpp"

#include "ir/fail.hpp"

#include <algorithm>
#include <bit>

namespace cubist::ir {
namespace {

void verify_declarations(const Kernel& kernel) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) fail(ErrorCode::invalid_kernel, "kernel {}: {}", kernel.name, rule);
  };
  const Dim3 cube = kernel.cube_dim;
  require(std::min({cube.x, cube.y, cube.z}) > 0 && 1.0 * cube.x * cube.y * cube.z <= 65536,
          "a cube must have 1 to 65536 units");
  const double cluster = 1.0 * kernel.cluster_dim.x * kernel.cluster_dim.y * kernel.cluster_dim.z;
  require(cluster >= 1 && cluster <= max_cluster_dim, "a cluster must have 1 to 8 cubes");
  require(cluster == 1 || (kernel.features & static_cast<u64>(Feature::clusters)) != 0,
          "with a cluster of several cubes, it must say `needs=clusters`");
  require(
      kernel.plane_dim == 0 || (std::has_single_bit(kernel.plane_dim) && kernel.plane_dim <= 64),
      "the plane size must be a power of two, up to 64");
  for (const Root& root : kernel.roots) {
    require(std::has_single_bit(root.align) && root.align <= 1024,
            "a root's alignment must be a power of two, up to 1024");
    require(root.size < (u64{1} << 31), "a root must be smaller than 2 GiB");
    require(root.data.size() == (root.space == Space::constant ? root.size : 0),
            "a constant root, and no other, must have as much data as its size");
    require(root.space != Space::global || kernel.interface ||
                (root.offset % 8 == 0 && u64{root.offset} + 8 <= kernel.argument_bytes),
            "a global root's offset must name an aligned address in the argument block");
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), states_(kernel.types.size()) {}

  void run() {
    const Region& body = kernel_.body;
    if (!body.parameters.empty() || !body.yields.empty()) {
      fail(ErrorCode::invalid_kernel, "kernel {}: its body takes and yields nothing", kernel_.name);
    }
    region(body);
  }

 private:
  enum class State : u8 { undefined, visible, expired };

  static void require(const Op& op, bool holds, std::string_view rule) {
    if (holds) return;
    fail(ErrorCode::invalid_kernel, "{}{}: {}", message_prefix(op.location), info(op.code).name,
         rule);
  }

  void define(const Op& op, const Values& values) {
    for (Value value : values) {
      require(op, states_.at(value) == State::undefined, "a value is defined twice");
      states_[value] = State::visible;
    }
  }

  void use(const Op& op, const Values& values) const {
    for (Value value : values) {
      require(op, states_.at(value) == State::visible,
              "a value is used before its definition or outside its region");
    }
  }

  bool same_types(const Values& a, const Values& b) const {
    return std::ranges::equal(
        a, b, [&](Value x, Value y) { return kernel_.types[x] == kernel_.types[y]; });
  }

  bool starts_with_condition(const Op& op) const {
    return !op.operands.empty() && kernel_.types[op.operands[0]] == Type(Scalar::bool_);
  }

  void region(const Region& region) {
    if (!parents_.empty()) define(*parents_.back(), region.parameters);
    for (const Op& inner : region.ops) op(inner);
    if (!parents_.empty()) use(*parents_.back(), region.yields);
    for (Value parameter : region.parameters) states_[parameter] = State::expired;
    for (const Op& inner : region.ops) {
      for (Value result : inner.results) states_[result] = State::expired;
    }
  }

  void op(const Op& op) {
    use(op, op.operands);
    if (op.family() == Family::block) {
      const char* fault = find_block_op_fault(kernel_, op, parents_);
      require(op, *fault == '\0', fault);
    } else {
      plain_op(op);
    }
    parents_.push_back(&op);
    if (parents_.size() >= max_depth && !op.regions.empty()) refuse_depth(op.location);
    for (const Region& inner : op.regions) region(inner);
    parents_.pop_back();
    define(op, op.results);
  }

  void plain_op(const Op& op) const {
    const auto is_block = [&](Value value) { return kernel_.types[value].is_block(); };
    const bool moves_blocks = op.family() == Family::control || op.family() == Family::variable;
    require(op,
            moves_blocks || (std::ranges::none_of(op.operands, is_block) &&
                             std::ranges::none_of(op.results, is_block)),
            "it takes no block; put it in a block_map");
    switch (op.code) {
      case Opcode::if_: if_op(op); break;
      case Opcode::loop: loop(op); break;
      case Opcode::break_if: break_if(op); break;
      default: {
        require(op, op.regions.empty(), "it has no regions");
        const std::string fault = find_op_fault(kernel_, op);
        require(op, fault.empty(), fault);
        if (op.effect() == CUBIST_EFFECT_CONTROL) exit(op);
      }
    }
  }

  void if_op(const Op& op) const {
    require(op, op.operands.size() == 1 && starts_with_condition(op), "its operand is one bool");
    require(op, op.regions.size() == 2, "it has two regions");
    for (const Region& inner : op.regions) {
      require(op, inner.parameters.empty(), "its regions have no parameters");
      require(op, same_types(inner.yields, op.results), "both regions must yield its results");
    }
  }

  void loop(const Op& op) const {
    require(op, op.regions.size() == 1, "it has one region");
    const Region& body = op.regions[0];
    require(op, same_types(body.parameters, op.operands), "its operands must match its parameters");
    require(op, same_types(body.parameters, body.yields), "it must yield its parameters' types");
  }

  void break_if(const Op& op) const {
    require(op, starts_with_condition(op) && op.results.empty() && op.regions.empty(),
            "its first operand is a bool, and it has no result");
    const Op* loop = exit(op);
    require(op, same_types({op.operands.begin() + 1, op.operands.end()}, loop->results),
            "its other operands must match the loop's results");
  }

  /// Returns the loop that is left, if it is not the whole kernel. Leaving early skips a yield,
  /// so only ops that pass no values allow it; `break_if` brings its own.
  const Op* exit(const Op& op) const {
    for (auto parent = parents_.rbegin(); parent != parents_.rend(); ++parent) {
      const Op& left = **parent;
      const bool is_target = left.code == Opcode::loop && op.code != Opcode::terminate_if;
      if (is_target && op.code == Opcode::break_if && parent == parents_.rbegin()) return &left;
      require(op, left.results.empty() && left.regions[0].parameters.empty(),
              "it cannot leave an op that has results or parameters; use variables there");
      if (is_target) return &left;
    }
    require(op, op.code == Opcode::terminate_if, "it is outside any loop");
    return nullptr;
  }

  const Kernel& kernel_;
  std::vector<State> states_;
  std::vector<const Op*> parents_;
};

}  // namespace

void refuse_depth(Location location) {
  fail(ErrorCode::unsupported,
       "{}blocks nest deeper than {}, where what follows a Continue() or a nested exit counts as a "
       "block; make a long C++ loop, which is unrolled, a device loop with range(n)",
       message_prefix(location), max_depth);
}

void verify(const Kernel& kernel) {
  verify_declarations(kernel);
  Verifier(kernel).run();
  verify_interface(kernel);
  verify_block_kernel(kernel);
}

}  // namespace cubist::ir
