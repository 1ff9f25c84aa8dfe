// The passes that change how values are computed.
#include "ir/tests/text_check.hpp"
#include "opt/passes.hpp"

namespace cubist::opt {
namespace {

/// Both texts are ops that may use the inputs below, and that end by defining %r.
void check_ops(void (*pass)(ir::Kernel&), const std::string& before, const std::string& after) {
  const auto whole = [](const std::string& ops) {
    return "{\n%u: u32 = unit_id\n%n: u32 = argument offset=8\n%f: f32 = argument offset=12\n" +
           ops + "\nstore %u, %r root=0 align=8\n}";
  };
  ir::Kernel expected = testing::kernel_of(whole(after));
  ir::Kernel kernel = testing::kernel_of(whole(before));
  pass(kernel);
  ir::verify(kernel);
  remove_dead_code(kernel);
  remove_dead_code(expected);
  CHECK(ir::print(kernel, false) == ir::print(expected, false));
}

void check_kept(void (*pass)(ir::Kernel&), const std::string& ops) { check_ops(pass, ops, ops); }

TEST_CASE("simplify folds only what is exactly specified") {
  check_ops(simplify, "%a: i32 = constant -7\n%b: i32 = constant 2\n%r: i32 = div %a, %b",
            "%r: i32 = constant -3");
  check_ops(simplify, "%a: f32 = constant 1e20\n%r: i32 = to_int %a",
            "%r: i32 = constant 2147483647");
  check_kept(simplify, "%a: f32 = constant 1\n%r: f32 = exp %a");
  check_kept(simplify, "%a: f32 = constant 0\n%r: f32 = fdiv %a, %a");
}

TEST_CASE("simplify applies identities") {
  check_ops(simplify, "%k: u32 = constant 4294967295\n%m: u32 = min %n, %k\n%r: u32 = not %m",
            "%r: u32 = not %n");
  check_ops(simplify, "%k: u32 = constant 8\n%r: u32 = rem %n, %k",
            "%k: u32 = constant 7\n%r: u32 = and %n, %k");
  check_ops(simplify, "%k: u32 = constant 3\n%a: u32 = add %k, %n\n%r: u32 = add %a, %k",
            "%k: u32 = constant 6\n%r: u32 = add %n, %k");
  check_ops(simplify, "%v: u32x2 = construct %u, %n\n%a: u32 = extract %v lane=1\n%r: u32 = not %a",
            "%r: u32 = not %n");
  check_ops(simplify, "%k: f32 = constant 4\n%r: f32 = fdiv %f, %k",
            "%k: f32 = constant 0.25\n%r: f32 = mul %f, %k strict");
  check_kept(simplify, "%k: f32 = constant 0\n%r: f32 = add %f, %k");
}

TEST_CASE("simplify makes one op of && and of ||") {
  const auto chosen = [](const std::string& choice, const std::string& op) {
    const std::string sides =
        "%a: bool = lt %u, %n\n%opposite: bool = le %n, %u\n%b: bool = eq %f, %f\n%c: bool = ";
    const std::string use = "\n%r: u32 = select %c, %u, %n";
    check_ops(simplify, sides + choice + use, sides + op + use);
  };
  chosen("select %a, %b, %a", "and %a, %b");
  chosen("select %opposite, %b, %a", "or %a, %b");
  check_kept(simplify, R"(%g: f32 = argument offset=16
    %a: bool = lt %f, %g
    %b: bool = le %g, %f
    %x: bool = lt %u, %n
    %c: bool = select %b, %x, %a
    %r: u32 = select %c, %u, %n)");
}

TEST_CASE("simplify sees that a word was taken apart and put together again") {
  const std::string halves =
      "%k: u32 = constant 16\n%s: u32 = shr_unchecked %n, %k\n%h: u16 = convert %s\n"
      "%l: u16 = convert %n\n%a: u32 = convert %h\n%b: u32 = convert %l\n";
  check_ops(simplify,
            halves + "%c: u32 = shl_unchecked %a, %k\n%w: u32 = or %c, %b\n%r: u32 = not %w",
            "%r: u32 = not %n");
  check_ops(simplify, halves + "%c: u32 = shl %a, %k\n%w: u32 = or %c, %b\n%r: u32 = not %w",
            "%r: u32 = not %n");
  check_kept(simplify, halves + "%c: u32 = shl_unchecked %b, %k\n%r: u32 = or %c, %a");
  check_kept(simplify,
             "%k: u32 = constant 16\n%s: u32 = shr_unchecked %n, %k\n%l: i16 = convert %n\n"
             "%b: u32 = convert %l\n%c: u32 = shl_unchecked %s, %k\n%r: u32 = or %c, %b");
}

TEST_CASE("simplify brings in no op that a target might lack") {
  check_kept(simplify, "%a: u64 = argument offset=16\n%b: u32 = convert %a\n%r: u8 = convert %b");
  check_kept(simplify, "%a: u8 = convert %n\n%k: u8 = constant 8\n%r: u8 = rem %a, %k");
}

TEST_CASE("simplify resolves decided control flow") {
  check_ops(simplify, R"(%yes: bool = le %n, %n
    %r: u32 = loop %u (%i: u32) {
      %x: u32 = if %yes {
        %loaded: u32 = load_if %i, %yes root=0 align=4
        yield %loaded
      } else {
        yield %i
      }
      break_if %yes, %x
      sync_cube
      yield %x
    })",
            "%r: u32 = load %u root=0 align=4");
}

TEST_CASE("simplify merges loop parameters and results that are always equal") {
  check_ops(simplify, R"(%r: u32 = loop %u, %u (%i: u32, %j: u32) {
      %c: bool = lt %n, %j
      %x: u32, %y: u32 = if %c {
        yield %i, %j
      } else {
        yield %n, %n
      }
      break_if %c, %y
      %next: u32 = mul %x, %y
      yield %next, %next
    })",
            R"(%r: u32 = loop %u (%i: u32) {
      %c: bool = lt %n, %i
      %x: u32 = if %c {
        yield %i
      } else {
        yield %n
      }
      break_if %c, %x
      %next: u32 = mul %x, %x
      yield %next
    })");
}

TEST_CASE("merge_common_values respects regions, memory and planes") {
  check_ops(merge_common_values, "%a: u32 = mul %u, %n\n%b: u32 = mul %u, %n\n%r: u32 = xor %a, %b",
            "%a: u32 = mul %u, %n\n%r: u32 = xor %a, %a");
  check_kept(
      merge_common_values,
      "%a: u32 = load %u root=0 align=4\n%b: u32 = load %u root=0 align=4\n%r: u32 = xor %a, %b");
  check_kept(merge_common_values, R"(%c: bool = lt %u, %n
    %a: u32 = plane_sum %u
    if %c {
      %b: u32 = plane_sum %u
      %x: u32 = not %u
      store %x, %b root=0 align=4
    }
    %y: u32 = not %u
    %r: u32 = add %a, %y)");
}

TEST_CASE("merge_common_values merges shuffles while the same units are active") {
  check_ops(merge_common_values, R"(%a: u32 = shuffle_unchecked %u, %n
    %b: u32 = shuffle_unchecked %u, %n
    %r: u32 = xor %a, %b)",
            "%a: u32 = shuffle_unchecked %u, %n\n%r: u32 = xor %a, %a");
  check_kept(merge_common_values, R"(%c: bool = lt %u, %n
    %a: u32 = shuffle_unchecked %u, %n
    terminate_if %c
    %b: u32 = shuffle_unchecked %u, %n
    if %c {
      %d: u32 = shuffle_unchecked %u, %n
      store %u, %d root=0 align=4
    }
    %r: u32 = xor %a, %b)");
}

void fold_and_simplify(ir::Kernel& kernel) {
  fold_by_ranges(kernel);
  simplify(kernel);
}

TEST_CASE("fold_by_ranges removes the checks that cannot fail") {
  const auto checked_against = [](const char* limit) {
    return std::string("%k: u32 = constant ") + limit + "\n%i: u32 = add %u, %u\n" +
           "%c: bool = lt %i, %k\n%r: u32 = load_if %i, %c root=0 align=4";
  };
  check_ops(fold_and_simplify, checked_against("127"),
            "%i: u32 = add %u, %u\n%r: u32 = load %i root=0 align=4");
  check_kept(fold_and_simplify, checked_against("126"));

  const std::string past_the_end = "%m: u32 = argument offset=16\n%end: bool = le %m, %n\n";
  const std::string load = "%c: bool = lt %n, %m\n%r: u32 = load_if %n, %c root=0 align=4";
  check_ops(fold_and_simplify, past_the_end + "terminate_if %end\n" + load,
            past_the_end + "terminate_if %end\n%r: u32 = load %n root=0 align=4");
  check_kept(fold_and_simplify, past_the_end + "if %end {} else {\nsync_cube\n}\n" + load);
}

TEST_CASE("fold_by_ranges knows that a signed value may be negative") {
  check_kept(fold_and_simplify, R"(%x: i32 = argument offset=16
    %k: i32 = constant 10
    %high: bool = le %k, %x
    terminate_if %high
    %i: u32 = convert %x
    %limit: u32 = constant 10
    %c: bool = lt %i, %limit
    %r: u32 = load_if %i, %c root=0 align=4)");
}

std::string guarded_load() { return "\n%r: u32 = load_if %n, %c root=0 align=4"; }

TEST_CASE("fold_by_ranges tests a remainder's divisor alone") {
  check_ops(fold_and_simplify, "%i: u32 = rem %u, %n\n%c: bool = lt %i, %n" + guarded_load(),
            "%zero: u32 = constant 0\n%c: bool = ne %n, %zero" + guarded_load());
  check_kept(fold_and_simplify,
             "%x: i32 = argument offset=16\n%y: i32 = argument offset=20\n%i: i32 = rem %x, %y\n"
             "%c: bool = lt %i, %y" +
                 guarded_load());
}

TEST_CASE("fold_by_ranges follows a chain of bounds, but not through a sign") {
  const auto below = [](const std::string& wide) {
    return "%m: " + wide + " = argument offset=16\n%low: u32 = convert %m\n" +
           "%end: bool = le %low, %n\nterminate_if %end\n%i: " + wide + " = convert %n\n" +
           "%c: bool = lt %i, %m";
  };
  check_ops(fold_and_simplify, below("u64") + guarded_load(),
            below("u64") + "\n%r: u32 = load %n root=0 align=4");
  check_kept(fold_and_simplify, below("i64") + guarded_load());
}

TEST_CASE("fold_by_ranges drops a check that another implies") {
  const auto both = [](const std::string& limit) {
    return "%k: u32 = constant 8\n%a: bool = lt %n, %k\n%p: u32 = mul %n, %k\n%l: u32 = constant " +
           limit + "\n%b: bool = lt %p, %l\n%c: bool = and %a, %b" + guarded_load();
  };
  check_ops(fold_and_simplify, both("57"),
            "%k: u32 = constant 8\n%c: bool = lt %n, %k" + guarded_load());
  check_kept(fold_and_simplify, both("56"));
}

TEST_CASE("fuse_multiply_adds") {
  const auto fuse = [](ir::Kernel& kernel) {
    fuse_multiply_adds(kernel, [](ir::Type) { return true; });
  };
  check_kept([](ir::Kernel& kernel) { fuse_multiply_adds(kernel, [](ir::Type) { return false; }); },
             "%p: f32 = mul %f, %f\n%r: f32 = add %p, %f");
  check_ops(fuse, "%p: f32 = mul %f, %f\n%r: f32 = sub %f, %p",
            "%minus: f32 = neg %f\n%r: f32 = fma %minus, %f, %f");
  check_kept(fuse, "%p: f32 = mul %f, %f strict\n%r: f32 = add %p, %f");
  check_kept(fuse, "%p: f32 = mul %f, %f\n%r: f32 = sub %p, %p");
}

}  // namespace
}  // namespace cubist::opt
