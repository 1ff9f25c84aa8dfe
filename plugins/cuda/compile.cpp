#include "compile.hpp"

#include "emit.hpp"

#include <cubist/sdk/guard.hpp>

#include <sstream>

namespace cubist::cuda {

using namespace sdk;

namespace {

constexpr std::string_view header_mark = "//cubist";
/// The widest access.
constexpr std::uint32_t memory_alignment = 16;

/// Puts each root's address in a register, and gives the declarations of the tables.
std::string place_roots(Frame& frame) {
  std::string tables;
  for (const cubist_root& root : frame.kernel.roots()) {
    const std::size_t number = frame.roots.size();
    const bool is_shared = root.space == CUBIST_SPACE_SHARED;
    const std::string& at =
        frame.roots.emplace_back(frame.new_register(is_shared ? Scalar::u32 : Scalar::u64));
    if (root.space == CUBIST_SPACE_GLOBAL) {
      frame.line("ld.param.u64 {}, [{}+{}]", at, argument_block, root.offset);
      frame.line("cvta.to.global.u64 {0}, {0}", at);
    } else if (root.space == CUBIST_SPACE_CONSTANT) {
      std::vector<unsigned> bytes(static_cast<const std::uint8_t*>(root.data),
                                  static_cast<const std::uint8_t*>(root.data) + root.size);
      if (bytes.empty()) bytes.push_back(0);
      tables += fmt::format(".global .align {} .b8 cubist_table{}[{}] = {{{}}};\n", root.align,
                            number, bytes.size(), fmt::join(bytes, ","));
      frame.line("mov.u64 {}, cubist_table{}", at, number);
    } else {
      frame.line("mov.u{} {}, cubist_{}+{}", is_shared ? 32 : 64, at,
                 is_shared ? "shared" : "local", root.offset);
    }
  }
  return tables;
}

}  // namespace

std::string compile(const cubist_target& target, const cubist_kernel& kernel) {
  const Reader reader(kernel);
  Frame frame(reader);
  const std::string tables = place_roots(frame);
  emit_cube(frame);

  // Shared memory is dynamic, as it must be past 48 KiB.
  return fmt::format(
      "{mark} {entry} {units} {shared}\n"
      "{directives}.address_size 64\n\n"
      ".extern .shared .align 128 .b8 cubist_shared[];\n{tables}\n"
      ".visible .entry {entry}(.param .align 8 .b8 {block}[{block_bytes}])\n"
      ".reqntid {units}, 1, 1\n"
      "{{\n"
      "  .local .align {align} .b8 cubist_local[{local}];\n"
      "{body}}}\n",
      fmt::arg("mark", header_mark), fmt::arg("entry", reader.identifier()),
      fmt::arg("units", kernel.plane_count * kernel.plane_dim),
      fmt::arg("shared", kernel.shared_bytes), fmt::arg("directives", target.details),
      fmt::arg("tables", tables), fmt::arg("block", argument_block),
      fmt::arg("block_bytes", std::max(kernel.argument_bytes, 1U)),
      fmt::arg("align", memory_alignment), fmt::arg("local", std::max(kernel.local_bytes, 1U)),
      fmt::arg("body", frame.body()));
}

Header read_header(std::string_view ptx) {
  std::istringstream line(std::string(ptx.substr(0, ptx.find('\n'))));
  Header header;
  std::string mark;
  if (!(line >> mark >> header.entry >> header.cube_dim >> header.shared_bytes) ||
      mark != header_mark) {
    throw Failure(CUBIST_FAILED, "this code did not come from the cuda plugin");
  }
  return header;
}

}  // namespace cubist::cuda
