
#include "trace/term.hpp"
#include "trace/tiles.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

using ir::Value;
using ir::Values;

constexpr u32 max_elements = 64 * 256;

u32 plane_dim() { return Tracer::at().plane_dim(); }

Term own(Position which, Site where) {
  return Term(position(which, std::nullopt, Scalar::u32, where));
}

/// A group has twice as many units as rows, so two planes of one unit hold the same row.
bool is_paired(const FragmentData& fragment) { return fragment.is_group && plane_dim() == 1; }

u32 rows_in_plane(const FragmentData& fragment) {
  return fragment.is_group ? std::max(plane_dim() / 2, 1U) : fragment.rows;
}

/// A single column is held 8 times over.
u32 held_columns(const FragmentData& fragment) { return std::max(fragment.columns, 8U); }

u32 element_count(const FragmentData& fragment) {
  return rows_in_plane(fragment) * held_columns(fragment) / plane_dim();
}

u64 form_of(const FragmentData& fragment) {
  return ir::to_attribute(cubist_fragment_form{.rows = static_cast<u16>(rows_in_plane(fragment)),
                                               .columns = static_cast<u16>(held_columns(fragment)),
                                               .scalar = static_cast<u16>(fragment.scalar),
                                               .role = static_cast<u16>(fragment.role)});
}

std::string describe(const FragmentData& fragment) {
  return fmt::format("{} x {}{}", fragment.rows, fragment.columns,
                     fragment.is_group ? " in a group" : "");
}

void require_sizes(Tracer& tracer, const FragmentData& form) {
  if (form.rows == 0 || form.rows % 8 != 0 || form.columns == 0 ||
      (form.columns % 8 != 0 && form.columns != 1) ||
      1.0 * form.rows * form.columns > max_elements) {
    tracer.refuse(
        fmt::format("a fragment of {} cannot be held; use multiples of 8, and at most {} elements",
                    describe(form), max_elements));
  }
  if (form.is_group && (form.rows != sdk::group_rows || form.role == CUBIST_ROLE_B)) {
    tracer.refuse(
        fmt::format("a group holds 64 rows of an accumulator or of `a`, and not {} of {}; let each "
                    "plane hold this",
                    form.rows, form.role == CUBIST_ROLE_B ? "`b`" : "them"));
  }
}

void append_elements(Tracer& tracer, Values& values, const FragmentData& fragment) {
  for (const Handle element : fragment.elements) values.push_back(tracer.read(element));
}

Scalar type_in(Tracer& tracer, const FragmentData& fragment) {
  return tracer.type(fragment.elements[0]).scalar;
}

/// An op whose results are the elements of a fragment.
FragmentData emit(Tracer& tracer, ir::Op op, FragmentData result, Scalar type) {
  result.elements.clear();
  for (u32 i = 0; i < element_count(result); ++i)
    op.results.push_back(tracer.out.kernel.add_value(type));
  for (const Value value : op.results) result.elements.push_back(tracer.add(value));
  op.location = tracer.out.location;
  tracer.out.append(std::move(op));
  return result;
}

FragmentData moved(Tracer& tracer, const FragmentData& from, const FragmentData& to, u32 row = 0,
                   u32 column = 0) {
  ir::Op op{.code = Opcode::fragment_move, .attributes = {form_of(to), form_of(from), row, column}};
  append_elements(tracer, op.operands, from);
  return emit(tracer, std::move(op), to, type_in(tracer, from));
}

/// Which share of its group's rows this plane holds.
Term share_in_group(Site where) {
  const u32 planes = sdk::group_dim / plane_dim();
  return own(Position::plane, where) % planes / std::max(planes / sdk::group_rows, 1U);
}

std::string describe(const TileData& tile) {
  return fmt::format("{} x {}", tile.indexed_rows(), tile.indexed_columns());
}

/// Starts a load or a store, with the plane's share of the tile.
ir::Op tile_access(Tracer& tracer, Opcode code, const FragmentData& fragment, TileData tile,
                   Site where) {
  if (tile.indexed_rows() != fragment.rows || tile.indexed_columns() != held_columns(fragment) ||
      fragment.columns == 1) {
    tracer.refuse(fmt::format(
        "a fragment of {} does not match a tile of {}; {}", describe(fragment), describe(tile),
        fragment.columns == 1 ? "move a column through a view" : "take a part of the tile"));
  }
  if (fragment.is_group) {
    const Handle share = share_in_group(where).handle();
    tile = tile_part(tile, rows_in_plane(fragment), fragment.columns, share,
                     host_index(Literal(0), where), where);
  }
  const ir::TileOperands place = operands_of(tracer, tile);
  return {.code = code,
          .operands = {place.start, place.first_column},
          .attributes = {place.root, ir::to_attribute(place.form), form_of(fragment)},
          .location = tracer.out.location};
}

void require_sizes_match(Tracer& tracer, const FragmentData& c, const FragmentData& a, u32 b_rows,
                         u32 b_columns) {
  if (a.rows == c.rows && a.is_group == c.is_group && a.columns == b_rows &&
      b_columns == c.columns && a.columns % 8 == 0 && c.columns != 1) {
    return;
  }
  tracer.refuse(fmt::format(
      "{} times {} x {} does not give {}; use m x k, k x n and m x n, all multiples of 8",
      describe(a), b_rows, b_columns, describe(c)));
}

void start_group_mma(Tracer& tracer, const FragmentData& c, const FragmentData& a,
                     const TileData* a_tile, const TileData& b, Site where) {
  if (!c.is_group) {
    tracer.refuse("group_mma takes a group's accumulator; make it with HeldBy::group, or use mma");
  }
  require_sizes_match(tracer, c, a, b.indexed_rows(), b.indexed_columns());
  const ir::TileOperands right = operands_of(tracer, b);
  const ir::TileOperands left = a_tile != nullptr ? operands_of(tracer, *a_tile) : right;
  ir::Op op{.code = Opcode::group_mma,
            .operands = {right.start, right.first_column, left.start, left.first_column},
            .attributes = {right.root, ir::to_attribute(right.form), left.root,
                           a_tile != nullptr ? ir::to_attribute(left.form) : 0, form_of(c),
                           form_of(a), a.columns}};
  append_elements(tracer, op.operands, c);
  append_elements(tracer, op.operands, a);
  assign(c, emit(tracer, std::move(op), c, c.scalar), where);
}

}  // namespace

FragmentData zeros(FragmentData form, Site where) {
  Tracer& tracer = Tracer::at(where);
  require_sizes(tracer, form);
  require_whole(tracer, form.is_group ? sdk::group_dim : plane_dim(), "a fragment");
  const Value zero = tracer.out.constant(form.scalar, 0);
  for (u32 i = 0; i < element_count(form); ++i) form.elements.push_back(tracer.add(zero));
  return form;
}

FragmentData copy(FragmentData fragment, Site where) {
  for (Handle& element : fragment.elements) element = copy(element, where);
  return fragment;
}

void assign(const FragmentData& fragment, const FragmentData& from, Site where) {
  if (describe(fragment) != describe(from)) {
    Tracer::at(where).refuse(
        fmt::format("a fragment of {} cannot take one of {}; declare it with that size",
                    describe(fragment), describe(from)));
  }
  for (std::size_t i = 0; i < from.elements.size(); ++i)
    assign(fragment.elements[i], from.elements[i]);
}

ElementPosition position_of(const FragmentData& fragment, u32 element, Site where) {
  Tracer& tracer = Tracer::at(where);
  const auto on_axis = [&](u32 axis) {
    return Term(tracer.add(tracer.out.emit(Opcode::fragment_position, Scalar::u32, {},
                                           {form_of(fragment), element, axis})));
  };
  Term row = on_axis(0), column = on_axis(1), repeat = word(0);
  if (fragment.is_group) row = row + share_in_group(where) * rows_in_plane(fragment);
  if (is_paired(fragment)) repeat = own(Position::unit_in_cube, where) % 2U;
  if (fragment.columns == 1) {
    repeat = repeat + column;
    column = word(0);
  }
  ElementPosition found{row.handle(), column.handle(), std::nullopt};
  if (is_paired(fragment) || fragment.columns == 1) found.is_first = repeat.equals(0U).handle();
  return found;
}

// In pairs, which hardware narrows in one step.
FragmentData cast_elements(FragmentData fragment, Scalar to, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  std::vector<Handle>& elements = fragment.elements;
  const u32 lanes = elements.size() % 2 == 0 ? 2 : 1;
  for (std::size_t i = 0; i < elements.size(); i += lanes) {
    const Value cast = convert(out, out.construct(tracer.read_all({&elements[i], lanes})), to);
    for (u32 lane = 0; lane < lanes; ++lane)
      elements[i + lane] = tracer.add(out.extract(cast, lane));
  }
  return fragment;
}

FragmentData laid_out(const FragmentData& fragment, u32 role, Site where) {
  Tracer& tracer = Tracer::at(where);
  const FragmentData to{fragment.rows, fragment.columns, role, fragment.is_group,
                        type_in(tracer, fragment)};
  require_sizes(tracer, to);
  return form_of(to) == form_of(fragment) ? fragment : moved(tracer, fragment, to);
}

std::vector<Handle> aligned_with(const FragmentData& fragment, const FragmentData& other,
                                 Site where) {
  Tracer& tracer = Tracer::at(where);
  if (other.rows != fragment.rows || other.is_group != fragment.is_group ||
      (other.columns != fragment.columns && other.columns != 1)) {
    tracer.refuse(fmt::format(
        "fragments of {} and {} meet here; give the second the same size, or one column",
        describe(fragment), describe(other)));
  }
  return form_of(other) == form_of(fragment) ? other.elements
                                             : moved(tracer, other, fragment).elements;
}

FragmentData fragment_part(const FragmentData& fragment, u32 rows, u32 columns, u32 i, u32 j,
                           Site where) {
  Tracer& tracer = Tracer::at(where);
  const FragmentData part{rows, columns, fragment.role, fragment.is_group, fragment.scalar};
  require_sizes(tracer, part);
  if (fragment.rows % rows != 0 || fragment.columns % columns != 0 ||
      (columns == 1 && fragment.columns != 1)) {
    tracer.refuse(fmt::format(
        "parts of {} x {} do not fill a fragment of {}; use multiples of 8 that divide its sizes",
        rows, columns, describe(fragment)));
  }
  return moved(tracer, fragment, part, i % (fragment.rows / rows) * rows,
               j % (fragment.columns / columns) * columns);
}

FragmentData reduce_rows(Opcode code, const FragmentData& fragment, Site where) {
  Tracer& tracer = Tracer::at(where);
  if (fragment.columns == 1) return copy(fragment, where);
  const FragmentData column{fragment.rows, 1, fragment.role, fragment.is_group, fragment.scalar};
  const bool is_widened = code == Opcode::add && ir::Type(fragment.scalar).is_small_float();
  const FragmentData terms = is_widened ? cast_elements(fragment, Scalar::f32, where) : fragment;
  ir::Op op{.code = Opcode::fragment_reduce,
            .attributes = {form_of(column), form_of(fragment), static_cast<u64>(code)}};
  append_elements(tracer, op.operands, terms);
  const FragmentData result = emit(tracer, std::move(op), column, type_in(tracer, terms));
  return is_widened ? cast_elements(result, fragment.scalar, where) : result;
}

void load(const FragmentData& fragment, const TileData& tile, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Op op = tile_access(tracer, Opcode::fragment_load, fragment, tile, where);
  assign(fragment, emit(tracer, std::move(op), fragment, fragment.scalar), where);
}

void store(const FragmentData& fragment, const TileData& tile, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Op op = tile_access(tracer, Opcode::fragment_store, fragment, tile, where);
  append_elements(tracer, op.operands, fragment);
  if (!is_paired(fragment)) return tracer.out.append(std::move(op));
  const Value is_first = (own(Position::unit_in_cube, where) % 2U).equals(0U).value();
  tracer.out.emit_if(is_first, tracer.out.region([&] { tracer.out.append(std::move(op)); }));
}

void mma(const FragmentData& c, const FragmentData& a, const FragmentData& b, Site where) {
  Tracer& tracer = Tracer::at(where);
  require_sizes_match(tracer, c, a, b.rows, b.columns);
  ir::Op op{.code = Opcode::fragment_mma, .attributes = {form_of(c), form_of(a), form_of(b)}};
  for (const FragmentData* fragment : {&c, &a, &b}) append_elements(tracer, op.operands, *fragment);
  assign(c, emit(tracer, std::move(op), c, c.scalar), where);
}

void group_mma(const FragmentData& c, const TileData& a, const TileData& b, Site where) {
  const FragmentData form{a.indexed_rows(), a.indexed_columns(), CUBIST_ROLE_A, true,
                          sdk::element_of(a.form).scalar};
  start_group_mma(Tracer::at(where), c, form, &a, b, where);
}

void group_mma(const FragmentData& c, const FragmentData& a, const TileData& b, Site where) {
  start_group_mma(Tracer::at(where), c, a, nullptr, b, where);
}

}  // namespace cubist::detail::trace
