#pragma once

#include "tensor_map.hpp"

#include <cubist/abi/plugin.h>
#include <cubist/sdk/addresses.hpp>

#include <fmt/format.h>

#include <iterator>
#include <set>
#include <string>

namespace cubist::cuda {

/// The body of a PTX function while it is written, and the registers of the kernel's values.
class Frame {
 public:
  Frame(const cubist_target& for_target, const sdk::Reader& source);

  const cubist_target& target;
  const sdk::Reader& kernel;
  /// For each root, a register with its address.
  std::vector<std::string> roots;
  sdk::Addresses<std::string> addresses{kernel};
  /// The lanes that run this code together. PTX leaves it to the program to know them.
  std::string mask = "0xffffffff";

  // What the code so far asks of the module around it.
  std::uint32_t least_version = 0;
  bool sets_registers = false;
  std::vector<TensorMap> tensor_maps;
  std::vector<std::string_view> source_files;
  /// The bits of the f64 constants that it reads from `constant_pool`.
  std::vector<std::uint64_t> constants;

  /// Of PTX, as 78 for 7.8.
  void require_version(std::uint32_t version) { least_version = std::max(least_version, version); }
  /// Whether the kernel has such an op anywhere.
  bool has(sdk::Opcode code) const { return codes_.contains(code); }
  std::uint32_t unit_count() const { return kernel->plane_count * kernel->plane_dim; }

  /// One instruction.
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += "  ";
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += ";\n";
  }

  void move(sdk::Type type, const std::string& to, const std::string& from);

  /// Instructions with their own semicolons, and a scope for what they declare.
  void block(const std::string& text) { body_ += "  {\n  " + text + "\n  }\n"; }

  /// Gives what follows the op's file and line, if the target asks for those.
  void note_location(const sdk::Op& op);

  std::string new_label() { return fmt::format("L{}", label_count_++); }
  void place(const std::string& label) {
    body_ += label + ":\n";
    addresses.forget();
  }

  std::string new_register(sdk::Type type);
  /// One for each lane. They are made when first asked for.
  std::vector<std::string>& registers(sdk::Value value);
  const std::string& operator[](sdk::Value scalar) { return registers(scalar)[0]; }

  /// The registers of scalars, in braces.
  std::string list(std::span<const sdk::Value> scalars);

  /// With the declarations of its registers.
  std::string body() const;

 private:
  std::vector<std::vector<std::string>> registers_;
  std::set<sdk::Opcode> codes_;
  /// Of predicates, and of registers of 32, 64 and 16 bits.
  std::array<std::uint32_t, 4> counts_{};
  std::uint32_t label_count_ = 0;
  std::string body_;
};

/// As an instruction names it: "s32", "bf16", "pred".
std::string suffix(sdk::Type type);
/// Of its register, whatever that holds: "b32", "b64", "pred", or for a narrow float "b16".
std::string_view bits_suffix(sdk::Type type);

}  // namespace cubist::cuda
