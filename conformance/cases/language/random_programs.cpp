// Random programs must give the same bits on the device as on `reference`.
#include "harness/harness.hpp"
#include "harness/own_process.hpp"
#include "ir/text.hpp"
#include "random/kernel.hpp"
#include "random/values.hpp"
#include "runtime/plugins/registry.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

namespace cubist::conformance::random {
namespace {

constexpr u32 default_cases = 8, programs_in_default_case = 32;
constexpr u32 default_loop_cases = 4;
constexpr u32 default_programs = default_cases * programs_in_default_case;
constexpr u32 soak_programs = 20000;

/// With the device's plane size. It runs the IR as it was traced, unless ops are to be lowered.
Device open_reference(const std::vector<std::string>& lowered = {}) {
  return Device::open("reference:0",
                      Config::parse(fmt::format(
                          R"({{"plugins": {{"reference": {{"plane_dim": {}}}}}, "lower": {}}})",
                          limits().plane_dim, lowered)));
}

Device oracle() {
  static const Device reference = open_reference();
  return reference;
}

const runtime::Mask& mask() { return Config::standard().registry().settings.mask; }

/// To compare `reference` with itself says something only once the IR has been through the passes.
/// To mask any op sends it through them.
Device subject() {
  const bool is_as_traced =
      device().info().id == oracle().info().id && !mask().is_all && mask().ops.empty();
  return is_as_traced ? open_reference({"erf"}) : device();
}

Program program_of(u32 seed) {
  const Capabilities& own = limits();
  return generate(
      seed, {.has_f64 = own.has(Feature::float64),
             .has_atomic64 = own.has(Feature::global_atomic64) && own.has(Feature::shared_atomic64),
             .keeps_subnormals = own.keeps_f32_subnormals && own.keeps_f64_subnormals});
}

/// Stands for a device, so that a test can put a faulty one in its place.
using Run = std::function<std::vector<u32>(const Program&)>;

struct Fault {
  /// None for wrong results.
  std::optional<ErrorCode> error;
  std::string message;
};

std::optional<Fault> find_fault(const Program& program, const Run& tested) {
  std::vector<u32> expected, found;
  try {
    expected = run(oracle(), program);
    found = tested(program);
  } catch (const Error& error) {
    return Fault{error.code(),
                 fmt::format("{} fails: {}", expected.empty() ? "the reference" : "the device",
                             error.what())};
  }
  const auto [wrong, right] = std::ranges::mismatch(found, expected);
  if (wrong == found.end()) return std::nullopt;
  const auto word = static_cast<u32>(wrong - found.begin());
  const std::string what =
      word < program.units()
          ? fmt::format("the checksum of unit {} in cube {}", word % program.units_in_cube(),
                        word / program.units_in_cube())
          : fmt::format("word {} of the results, which is in a buffer,", word);
  return Fault{{}, fmt::format("{} is {:#010x}, and not {:#010x}", what, *wrong, *right)};
}

std::filesystem::path file_of(u32 seed, const std::string& stem) {
  return std::filesystem::temp_directory_path() / fmt::format("{}-{}.ir", stem, seed);
}

/// A digit for each program that was tried, from the whole one on: 1 if it failed. Shrinking goes
/// by these alone, so another process can take them up where a driver has crashed.
using Steps = std::string;

Steps given_steps() {
  const char* text = std::getenv("CUBIST_STEPS");
  return text != nullptr ? text : "";
}

/// A part of the soak prints this before each program, with the seed and the steps that hold if
/// the process now ends.
constexpr std::string_view trial_mark = "Trying ", end_mark = "No more to try";

/// Nothing if the program runs right. Else it is shrunk and saved, and this says what went wrong.
std::string diagnose(u32 seed, const Run& tested, const Steps& known,
                     const std::string& stem = "cubist-random") {
  Steps steps;
  std::optional<Fault> fault;
  const auto fails = [&](const Program& program) {
    if (steps.size() < known.size()) return (steps += known[steps.size()]).back() == '1';
    if (std::getenv("CUBIST_STEPS") != nullptr) {
      fmt::print(stderr, "{}{} {}1\n", trial_mark, seed, steps);
    }
    const std::optional<Fault> other = find_fault(program, tested);
    const bool is_alike = other && (!fault || other->error == fault->error);
    if (is_alike) fault = other;
    steps += is_alike ? '1' : '0';
    return is_alike;
  };
  const Program whole = program_of(seed);
  if (!fails(whole)) return "";
  const Program shrunk = shrink(whole, fails);
  std::ofstream file(file_of(seed, stem));
  file << ir_text(oracle(), shrunk) << std::flush;
  std::ofstream(file_of(seed, stem).replace_extension("steps")) << steps;
  return fmt::format("seed {}, shrunk from {} statements to {}, {} {}: {}", seed,
                     count_statements(whole.body), count_statements(shrunk.body),
                     file ? "is saved in" : "could not be saved in", file_of(seed, stem).string(),
                     fault ? fault->message : "the process crashes");
}

/// Shrinking takes as long as dozens of programs, and one bug tends to break many. So this stops
/// after some failures.
void check_programs(u32 first, u32 end, u32 failures_left = 3) {
  const Run tested = [device = subject()](const Program& program) { return run(device, program); };
  for (u32 seed = first; seed < end && failures_left > 0; ++seed) {
    CAPTURE(seed);
    const std::string diagnosis = diagnose(seed, tested, seed == first ? given_steps() : "");
    INFO(diagnosis);
    CHECK(diagnosis.empty());
    failures_left -= diagnosis.empty() ? 0 : 1;
  }
}

/// Compiling takes the time, so the suite's modes divide the seeds among them.
void check_share_of(u32 first_seed, u32 part) {
  constexpr u32 quarter = programs_in_default_case / 4;
  const u32 count = (testing::is_full() ? 10 : 1) * programs_in_default_case;
  const u32 first = first_seed + part * count;
  if (testing::is_full()) return check_programs(first, first + count);
  if (mask().is_all) return check_programs(first, first + quarter);
  if (!mask().ops.empty()) return check_programs(first + quarter, first + 2 * quarter);
  check_programs(first + 2 * quarter, first + 4 * quarter);
}

TEST_CASE("random programs that an assembler or a back end got wrong", "[random]") {
  for (const u32 seed : {73U, 220U, 247U, 305U, 323U, 2316U, 2626U, 8120U, 11899U, 17021U, 17599U,
                         18647U, 1001709U, 1007855U, 1009938U, 1009944U, 1035002U})
    check_programs(seed, seed + 1);
}

/// Several cases, which `cubist conform` can run side by side.
template <u32 Number>
void add_case() {
  const auto body = +[] { check_share_of(0, Number); };
  const std::string name = fmt::format("random programs, part {}", Number + 1);
  REGISTER_TEST_CASE(body, name, "[random]");
  if constexpr (Number < default_loop_cases) {
    const auto loops = +[] { check_share_of(first_loop_seed, Number); };
    const std::string loops_name = fmt::format("random loops, part {}", Number + 1);
    REGISTER_TEST_CASE(loops, loops_name, "[random][affine]");
  }
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as Catch2's own macros do
[[maybe_unused]] const bool are_added = []<u32... Number>(std::integer_sequence<u32, Number...>) {
  (add_case<Number>(), ...);
  return true;
}(std::make_integer_sequence<u32, default_cases>());

/// The first and the end.
std::pair<u32, u32> soak_seeds() {
  const char* text = std::getenv("CUBIST_SEEDS");
  if (text == nullptr) return {0, soak_programs};
  u32 first = 0, last = 0;
  char rest = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): nine digits fit
  if (std::sscanf(text, "%9u-%9u%c", &first, &last, &rest) == 2 && first <= last) {
    return {first, last + 1};
  }
  throw std::invalid_argument(
      fmt::format("CUBIST_SEEDS is \"{}\"; write the first seed and the last, as in 0-999", text));
}

/// Empty if the programs pass in a process of their own; else what that printed. After a crash, the
/// next process goes on to shrink that program.
std::string soak_in_process(u32 first, u32 end) {
  std::string failures;
  for (Steps steps;;) {
    const auto [succeeded, output] =
        run_in_process("'many random programs'",
                       fmt::format("CUBIST_SEEDS={}-{} CUBIST_STEPS={}", first, end - 1, steps));
    if (succeeded) return failures;
    std::istringstream lines(output);
    const std::pair before(first, steps);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(trial_mark)) {
        std::istringstream(line.substr(trial_mark.size())) >> first >> steps;
      } else if (line.starts_with(end_mark)) {
        first = end;
      } else {
        failures += line + '\n';
      }
    }
    if (first == end || before == std::pair(first, steps)) return failures;
  }
}

// In processes, since a driver may compile one kernel at a time, and a device keeps all its
// kernels.
void soak(std::pair<u32, u32> seeds) {
  constexpr u32 programs_in_process = 125;
  const u32 end = seeds.second;
  if (std::getenv("CUBIST_STEPS") != nullptr) {
    check_programs(seeds.first, end, 10);
    return fmt::print(stderr, "{}\n", end_mark);
  }

  std::vector<std::string> failures((end - seeds.first - 1) / programs_in_process + 1);
  std::atomic<u32> next = 0;
  {
    std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 1U));
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (u32 part = 0; (part = next++) < failures.size();) {
          const u32 first = seeds.first + part * programs_in_process;
          failures[part] = soak_in_process(first, std::min(first + programs_in_process, end));
        }
      });
    }
  }
  for (const std::string& failure : failures) {
    INFO(failure);
    CHECK(failure.empty());
  }
  const auto passed = std::ranges::count(failures, "");
  WARN(fmt::format("seeds {} to {} on {}: {} of {} parts passed", seeds.first, end - 1,
                   device().info().id, passed, failures.size()));
}

TEST_CASE("many random programs", "[.][soak]") { soak(soak_seeds()); }

TEST_CASE("many random loops", "[.][soak][affine-soak]") {
  const auto [first, end] = soak_seeds();
  const u32 offset = first < first_loop_seed ? first_loop_seed : 0;
  soak({first + offset, end + offset});
}

TEST_CASE("a random program that was shrunk elsewhere", "[.][shrunk]") {
  const Steps steps = given_steps();
  std::size_t step = 1;
  const Program shrunk = shrink(program_of(soak_seeds().first), [&](const Program& /*smaller*/) {
    return steps.at(step++) == '1';
  });
  const std::optional<Fault> fault =
      find_fault(shrunk, [](const Program& program) { return run(subject(), program); });
  CHECK((fault ? fault->message : "").empty());
}

TEST_CASE("random programs hold every exact op and every type", "[random]") {
  std::set<Opcode> ops;
  std::set<Scalar> scalars;
  for (u32 seed = 0; seed < default_programs; ++seed) {
    ir::Kernel kernel = ir::parse(ir_text(oracle(), generate(seed, {})));
    ir::pack_parameters(kernel);
    ir::walk(kernel.body, [&](const ir::Op& op) { ops.insert(op.code); });
    for (const Type type : kernel.types) scalars.insert(type.scalar);
  }
  const std::set<Opcode> left_out{Opcode::dot2, Opcode::note_bounds, Opcode::ptx};
  std::vector<std::string_view> missing;
  for (const sdk::OpInfo& row : sdk::all_ops) {
    const bool is_exact = !sdk::is_math(row.code) && !row.facts.is_unchecked;
    if (is_exact && !sdk::is_tile_op(row.code) && row.facts.family != sdk::Family::retired &&
        !left_out.contains(row.code) && !ops.contains(row.code)) {
      missing.push_back(row.name);
    }
  }
  CAPTURE(missing);
  CHECK(missing.empty());
  CHECK(scalars.size() == sdk::all_scalars.size());
}

TEST_CASE("most statements of random programs show in their results", "[random]") {
  constexpr u32 programs = 60;
  u32 shown = 0, units = 0, survivors = 0;
  for (u32 seed = 0; seed < programs; ++seed) {
    Program program = program_of(seed);
    program.body.push_back({.seed = seed});
    const std::vector<u32> longer = run(oracle(), program);
    program.body.pop_back();
    const std::vector<u32> results = run(oracle(), program);
    for (u32 i = 0; i < program.units(); ++i) survivors += results[i] != longer[i] ? 1 : 0;
    units += program.units();

    Statement* deepest = &program.body[seed % program.body.size()];
    while (!deepest->body.empty()) deepest = &deepest->body.back();
    ++deepest->seed;
    shown += run(oracle(), program) != results ? 1 : 0;
  }
  CHECK(shown > programs * 3 / 4);
  CHECK(survivors > units * 3 / 4);
}

TEST_CASE("many random loops stay in bounds, and many leave them", "[random][affine]") {
  constexpr u32 programs = 60;
  const Device strict = Device::open(
      "reference:0", Config::parse(R"({"plugins": {"reference": {"report_missed": true}}})"));
  u32 shown = 0, missed = 0;
  for (u32 seed = first_loop_seed; seed < first_loop_seed + programs; ++seed) {
    Program program = program_of(seed);
    try {
      run(strict, program);
    } catch (const Error& error) {
      testing::check_contains(error.what(), {"a checked access that missed"});
      ++missed;
    }
    const std::vector<u32> results = run(oracle(), program);
    Statement* deepest = &program.body[seed % program.body.size()];
    while (!deepest->body.empty()) deepest = &deepest->body.back();
    ++deepest->seed;
    shown += run(oracle(), program) != results ? 1 : 0;
  }
  CHECK(shown > programs * 2 / 3);
  CHECK(missed > programs / 4);
  CHECK(missed < programs * 3 / 4);
}

/// Whether an `inner` statement stands anywhere in a loop.
bool is_in_loop(Statement::Kind inner, const Block& block, bool is_inside = false) {
  return std::ranges::any_of(block, [&](const Statement& statement) {
    return (is_inside && statement.kind == inner) ||
           is_in_loop(inner, statement.body,
                      is_inside || statement.kind == Statement::Kind::loop) ||
           is_in_loop(inner, statement.otherwise, is_inside);
  });
}

TEST_CASE("a random program that fails is shrunk and saved", "[random]") {
  const auto trips_it = [](const Program& program) {
    return is_in_loop(Statement::Kind::cube_exchange, program.body);
  };
  // The files of real failures must stay, and other runs of the suite may be under way.
  const std::string stem = fmt::format("cubist-test-{}", getpid());
  u32 seed = first_loop_seed / 2;
  while (!trips_it(program_of(seed)) || program_of(seed).units_in_cube() < 8) ++seed;

  std::string symptom = "the checksum of unit 5 in cube 1 is";
  const bool throws = GENERATE(false, true);
  if (throws) symptom = "the device fails: no barriers in loops";
  const std::string diagnosis = diagnose(
      seed,
      [&](const Program& program) {
        if (throws && trips_it(program))
          throw Error(ErrorCode::unsupported, "no barriers in loops");
        std::vector<u32> results = run(oracle(), program);
        if (trips_it(program)) results[program.units_in_cube() + 5] ^= 1;
        return results;
      },
      "", stem);
  testing::check_contains(diagnosis, {fmt::format("seed {},", seed), "statements to 2,",
                                      file_of(seed, stem).string(), symptom});

  std::string text;
  std::getline(std::ifstream(file_of(seed, stem)), text, '\0');
  Steps steps;
  std::ifstream(file_of(seed, stem).replace_extension("steps")) >> steps;
  const auto never_runs = [](const Program& /*program*/) -> std::vector<u32> {
    throw std::logic_error("it ran");
  };
  testing::check_contains(diagnose(seed, never_runs, steps, stem), {"statements to 2,"});
  std::filesystem::remove(file_of(seed, stem).replace_extension("steps"));
  std::filesystem::remove(file_of(seed, stem));
  const ir::Kernel kernel = ir::parse(text);
  CHECK(std::ranges::count_if(kernel.body.ops, [](const ir::Op& op) {
          return op.code == Opcode::loop && ir::contains(op, Opcode::sync_cube);
        }) == 1);
}

}  // namespace
}  // namespace cubist::conformance::random
