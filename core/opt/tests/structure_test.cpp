// The passes that change control flow, variables and roots.
#include "ir/tests/text_check.hpp"
#include "opt/passes.hpp"

namespace cubist::opt {
namespace {

using testing::check_pass;

TEST_CASE("unroll_loops repeats a body with its exit") {
  const std::string start = "{\n%u: u32 = unit_id\n";
  check_pass(unroll_loops, start + R"(loop %u unroll=2 (%i: u32) {
      %next: u32 = load %i root=0 align=4
      %done: bool = eq %next, %u
      break_if %done
      yield %next
    }
  })",
             start + R"(loop %u unroll=1 (%i: u32) {
      %a: u32 = load %i root=0 align=4
      %a_done: bool = eq %a, %u
      break_if %a_done
      %b: u32 = load %a root=0 align=4
      %b_done: bool = eq %b, %u
      break_if %b_done
      yield %b
    }
  })");
}

TEST_CASE("flatten_loops leaves nothing of a short, counted loop") {
  const std::string start = "{\n%zero: u32 = constant 0\n%one: u32 = constant 1\n";
  check_pass(flatten_loops, start + R"(%last: u32 = loop %zero unroll=4 (%i: u32) {
      %done: bool = le %one, %i
      break_if %done, %i
      %next: u32 = add %i, %one
      yield %next
    }
    store %zero, %last root=0 align=4
  })",
             start + R"(%first_done: bool = le %one, %zero
    %next: u32 = add %zero, %one
    %done: bool = le %one, %next
    store %zero, %next root=0 align=4
  })");
}

TEST_CASE("flatten_exits brings a nested break to its loop") {
  check_pass(flatten_exits, R"({
    %c: bool = constant true
    loop {
      if %c {
        break_if %c
        sync_cube
      }
      sync_cube
    }
  })",
             R"(variable 0: bool
  variable 1: bool
  {
    %c: bool = constant true
    loop {
      %no: bool = constant false
      set %no variable=0
      %nor: bool = constant false
      set %nor variable=1
      if %c {
        set %c variable=0
        set %c variable=1
        %skips: bool = get variable=0
        %goes_on: bool = not %skips
        if %goes_on {
          sync_cube
        }
      }
      %leaves: bool = get variable=1
      break_if %leaves
      sync_cube
    }
  })");
}

TEST_CASE("continue becomes an if, and terminate leaves its loop first") {
  check_pass([](ir::Kernel& kernel) { optimize(kernel); }, R"({
    %u: u32 = unit_id
    loop {
      %x: u32 = atomic_load %u root=0 stride=4 align=4
      %low: bool = lt %x, %u
      terminate_if %low
      %same: bool = eq %x, %u
      continue_if %same
      sync_cube
    }
  })",
             R"({
    %u: u32 = unit_id
    %terminates: bool = loop {
      %x: u32 = atomic_load %u root=0 stride=4 align=4
      %low: bool = lt %x, %u
      break_if %low, %low
      %other: bool = ne %x, %u
      if %other {
        sync_cube
      }
    }
    terminate_if %terminates
  })");
}

TEST_CASE("promote_variables") {
  check_pass(promote_variables, R"(variable 0: u32
  {
    %u: u32 = unit_id
    loop {
      %x: u32 = get variable=0
      %c: bool = lt %x, %u
      if %c {
        set %u variable=0
      }
      break_if %c
    }
    %y: u32 = get variable=0
    store %y, %y root=0 align=4
  })",
             R"({
    %u: u32 = unit_id
    %zero: u32 = constant 0
    %y: u32 = loop %zero (%x: u32) {
      %c: bool = lt %x, %u
      %next: u32 = if %c {
        yield %u
      } else {
        yield %x
      }
      break_if %c, %next
      yield %next
    }
    store %y, %y root=0 align=4
  })");
}

TEST_CASE("promote_variables carries no variable that lives within one iteration") {
  check_pass(promote_variables, R"(variable 0: u32
  variable 1: u32
  {
    %u: u32 = unit_id
    loop {
      set %u variable=0
      %x: u32 = get variable=0
      set %x variable=1
      %c: bool = lt %x, %u
      break_if %c
    }
    %y: u32 = get variable=1
    store %y, %y root=0 align=4
  })",
             R"({
    %u: u32 = unit_id
    %zero: u32 = constant 0
    %y: u32 = loop %zero (%unused: u32) {
      %c: bool = lt %u, %u
      break_if %c, %u
      yield %u
    }
    store %y, %y root=0 align=4
  })");
}

TEST_CASE("split_local_arrays leaves an array that a run-time index reaches") {
  check_pass(split_local_arrays, R"(root 1: local size=8 align=4
  root 2: local size=8 align=4
  {
    %u: u32 = unit_id
    %one: u32 = constant 1
    store %one, %u root=1 stride=4 align=4
    %x: u32 = load %one root=1 offset=4 align=4
    store %one, %x root=2 stride=4 align=4
    %y: u32 = load %u root=2 stride=4 align=4
  })",
             R"(root 1: local size=8 align=4
  root 2: local size=8 align=4
  variable 0: u32
  {
    %u: u32 = unit_id
    %one: u32 = constant 1
    set %u variable=0
    %x: u32 = get variable=0
    store %one, %x root=2 stride=4 align=4
    %y: u32 = load %u root=2 stride=4 align=4
  })");
}

TEST_CASE("convert_ifs takes only what is safe to run, on types that every target selects") {
  const std::string start = "{\n%u: u32 = unit_id\n%c: bool = lt %u, %u\n%byte: u8 = convert %u\n";
  const std::string kept = R"(%y: u32 = if %c {
      %q: u32 = div_unchecked %u, %x
      yield %q
    } else {
      yield %u
    }
    %z: u8 = if %c {
      yield %byte
    } else {
      yield %byte
    }
  })";
  check_pass(convert_ifs, start + R"(%x: u32 = if %c {
      %sum: u32 = add %u, %u
      yield %sum
    } else {
      yield %u
    }
    )" + kept,
             start + "%sum: u32 = add %u, %u\n%x: u32 = select %c, %sum, %u\n" + kept);
}

TEST_CASE("hoist_invariants moves pure ops, and no load, division or plane op") {
  const std::string kept = R"(%x: u32 = load %b root=0 align=4
        %q: u32 = div_unchecked %b, %u
        %s: u32 = plane_sum %b
      }
      yield %b
    }
  })";
  check_pass(hoist_invariants, R"({
    %u: u32 = unit_id
    loop %u (%i: u32) {
      %b: u32 = add %i, %u
      loop {
        %a: u32 = mul %u, %u
        %d: u32 = add %a, %i
        )" + kept,
             R"({
    %u: u32 = unit_id
    %a: u32 = mul %u, %u
    loop %u (%i: u32) {
      %b: u32 = add %i, %u
      %d: u32 = add %a, %i
      loop {
        )" + kept);
}

TEST_CASE("hoist_invariants moves a load of what never changes, unless an exit comes first") {
  const std::string root = "root 1: global align=4 offset=8 read_only unaliased\n";
  const std::string load = "%end: u32 = load %u root=1 stride=4 align=4\n";
  const std::string loop = "loop %u (%i: u32) {\n";
  const std::string rest = R"(%done: bool = le %end, %i
      break_if %done
      %step: u32 = load %end root=1 stride=4 align=4
      %next: u32 = add %i, %step
      yield %next
    }
  })";
  const std::string start = root + "{\n%u: u32 = unit_id\n";
  check_pass(hoist_invariants, start + loop + load + rest, start + load + loop + rest);
}

TEST_CASE("remove_dead_code drops idle loop parameters, and stores that nothing reads") {
  check_pass(remove_dead_code, R"(root 1: shared size=4 align=4
  {
    %u: u32 = unit_id
    %a: u32, %b: u32 = loop %u, %u (%i: u32, %idle: u32) {
      %c: bool = lt %i, %u
      break_if %c, %i, %idle
      %j: u32 = add %i, %i
      %k: u32 = add %idle, %i
      yield %j, %k
    }
    store %u, %b root=1 align=4
    %unused: u32 = atomic_add %u, %a root=0 align=4
  })",
             R"(root 1: shared size=4 align=4
  {
    %u: u32 = unit_id
    %a: u32 = loop %u (%i: u32) {
      %c: bool = lt %i, %u
      break_if %c, %i
      %j: u32 = add %i, %i
      yield %j
    }
    %unused: u32 = atomic_add %u, %a root=0 align=4
  })");
}

TEST_CASE("pack_memory overlaps shared arrays only across a barrier that all reach") {
  const auto body = [](int first) {
    const auto store = [&](int n) {
      return "store %u, %u root=" + std::to_string(n) + " align=4\n";
    };
    return "{\n%u: u32 = unit_id\n" + store(0) + store(first) + "loop {\nsync_cube\n}\n" +
           store(first + 1) + "sync_cube\n" + store(first + 1) + store(first + 2) + "}";
  };
  check_pass(pack_memory, R"(root 1: local size=400 align=4
  root 2: shared size=20 align=4
  root 3: shared size=16 align=16
  root 4: shared size=8 align=4
  )" + body(2),
             R"(root 1: shared size=20 align=4
  root 2: shared size=16 align=16 offset=32
  root 3: shared size=8 align=4
  )" + body(1));
}

}  // namespace
}  // namespace cubist::opt
