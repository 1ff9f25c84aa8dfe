#include "compile.hpp"

#include "emit.hpp"
#include "target.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/ranges.h>

#include <algorithm>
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

std::uint32_t shared_alignment(const Reader& kernel) {
  std::uint32_t align = 128;
  for (const cubist_root& root : kernel.roots()) {
    if (root.space == CUBIST_SPACE_SHARED) align = std::max(align, root.align);
  }
  return align;
}

std::string header_of(const Frame& frame) {
  std::string line =
      fmt::format("{} {} {} {} {}", header_mark, frame.kernel.identifier(), frame.unit_count(),
                  frame.kernel->shared_bytes, frame.tensor_maps.size());
  for (const TensorMap& map : frame.tensor_maps) line += fmt::format(" {}", fmt::join(map, " "));
  return line;
}

/// Whether a loop has many scalar loads, few sums, no barrier, and one count for a whole plane.
/// Left to itself, the assembler would start them a few at a time, to save the registers that more
/// cubes on a multiprocessor need.
bool waits_for_loads(const Reader& kernel) {
  constexpr std::uint32_t many_bytes = 32, few_sums = 8;
  bool found = false;
  walk(kernel.body(), [&](const Op& loop) {
    std::uint32_t bytes = 0;
    if (code(loop) != Opcode::loop || loop.operand_count > few_sums) return;
    for (const Op& op : ops(loop.regions[0])) {
      if (code(op) == Opcode::sync_cube) return;
      if (code(op) == Opcode::break_if && !kernel.is_plane_uniform(op.operands[0])) return;
      if (code(op) == Opcode::load && kernel.access(op).root.space == CUBIST_SPACE_GLOBAL &&
          !kernel.type(op.results[0]).is_vector())
        bytes += kernel.type(op.results[0]).bytes();
    }
    found = found || bytes > many_bytes;
  });
  return found;
}

/// Whether a loop loads ahead for its next iteration, and carries so much that no further cube can
/// fit. The assembler would try for one all the same, and start those loads last to save registers.
bool prefetches_at_the_limit(const Reader& kernel) {
  constexpr std::uint32_t many_values = 144;
  const auto is_loaded = [&](Value value) {
    const Op* op = kernel.maker(value);
    if (op != nullptr && code(*op) == Opcode::extract) op = kernel.maker(op->operands[0]);
    return op != nullptr && is_access(code(*op));
  };
  bool found = false;
  walk(kernel.body(), [&](const Op& loop) {
    found = found || (code(loop) == Opcode::loop && loop.operand_count >= many_values &&
                      std::ranges::any_of(yields(loop.regions[0]), is_loaded));
  });
  return found;
}

std::string entry_of(const Frame& frame) {
  std::string entry =
      fmt::format(".visible .entry {}(.param .align 8 .b8 {}[{}]", frame.kernel.identifier(),
                  argument_block, std::max(frame.kernel->argument_bytes, 1U));
  for (std::size_t i = 0; i < frame.tensor_maps.size(); ++i) {
    entry += fmt::format(", .param .align 64 .b8 {}{}[128]", tensor_map_parameter, i);
  }
  entry += fmt::format(")\n.reqntid {}, 1, 1\n", frame.unit_count());
  if (const auto [x, y, z] = frame.kernel->cluster_dim; x * y * z > 1) {
    entry += fmt::format(".explicitcluster\n.reqnctapercluster {}, {}, {}\n", x, y, z);
  }
  if (frame.sets_registers || waits_for_loads(frame.kernel) ||
      prefetches_at_the_limit(frame.kernel))
    entry += ".minnctapersm 1\n";
  return entry;
}

/// PTX takes more than 4 KiB of parameters only from version 8.1 on.
void require_room_for_parameters(Frame& frame) {
  const std::size_t maps = frame.tensor_maps.size();
  if (maps == 0 || (frame.kernel->argument_bytes + 63) / 64 * 64ULL + 128 * maps <= 4096) return;
  if (details_of(frame.target).ptx_version >= 81) return frame.require_version(81);
  throw Failure(CUBIST_UNSUPPORTED,
                "its arguments and its tensor maps, at 128 bytes each, take more than 4 KiB; pass "
                "fewer, or update the driver to 530 or later");
}

}  // namespace

std::string compile(const cubist_target& target, const cubist_kernel& kernel) {
  const Reader reader(kernel);
  Frame frame(target, reader);
  std::string tables = place_roots(frame);
  coalesce_registers(frame);
  emit_cube(frame);
  require_room_for_parameters(frame);

  if (!frame.constants.empty()) {
    tables += fmt::format(".const .align 8 .b64 {}[{}] = {{{:#x}}};\n", constant_pool,
                          frame.constants.size(), fmt::join(frame.constants, ","));
  }
  for (std::size_t i = 0; i < frame.source_files.size(); ++i) {
    std::string file(frame.source_files[i]);
    std::ranges::replace_if(
        file, [](char letter) { return letter < ' ' || letter == '"' || letter == '\\'; }, '_');
    tables += fmt::format(".file {} \"{}\"\n", i + 1, file);
  }

  const Architecture architecture = nearest(details_of(target).architecture);
  const std::uint32_t version = std::max(architecture.ptx_version, frame.least_version);
  const bool is_for_hopper_alone = architecture.number == hopper &&
                                   (frame.sets_registers || frame.has(Opcode::matrix_group_mma) ||
                                    frame.has(Opcode::tensor_multicast));
  const std::string local = kernel.local_bytes == 0
                                ? ""
                                : fmt::format("  .local .align {} .b8 cubist_local[{}];\n",
                                              memory_alignment, kernel.local_bytes);
  // Shared memory is dynamic, as it must be past 48 KiB.
  return fmt::format(
      "{}\n.version {}.{}\n.target sm_{}{}\n.address_size 64\n\n"
      ".extern .shared .align {} .b8 cubist_shared[];\n{}\n"
      "{}{{\n"
      "{}{}}}\n",
      header_of(frame), version / 10, version % 10, architecture.number,
      is_for_hopper_alone ? "a" : "", shared_alignment(reader), tables, entry_of(frame), local,
      frame.body());
}

Header read_header(std::string_view ptx) {
  std::istringstream line(std::string(ptx.substr(0, ptx.find('\n'))));
  line.imbue(std::locale::classic());  // in the user's, a blank may join digits
  Header header;
  std::string mark;
  std::size_t map_count = 0;
  line >> mark >> header.entry >> header.cube_dim >> header.shared_bytes >> map_count;
  header.tensor_maps.resize(std::min(map_count, max_tensor_maps));
  for (TensorMap& map : header.tensor_maps) {
    for (std::uint64_t& attribute : map) line >> attribute;
  }
  if (!line || mark != header_mark) {
    throw Failure(CUBIST_FAILED, "this code did not come from the cuda plugin");
  }
  return header;
}

}  // namespace cubist::cuda
