// The rules of the extensions that a plugin has.
#include "harness/direct_calls.hpp"

#include <chrono>
#include <thread>

namespace cubist::conformance::abi {
namespace {

using runtime::check;

TEST_CASE("a saved binary loads again, and one from elsewhere does no harm", "[abi]") {
  const auto binaries = listed().compiler->plugin().binaries();
  REQUIRE(bool(binaries.save) == bool(binaries.load));
  if (!binaries.save) return;
  const std::string code = compile(step_kernel());
  const runtime::Sink saved;
  {
    Opening first;
    cubist_program* program = first.load(code);
    check("save", [&](const cubist_sink* error) {
      return binaries.save(first.device, program, saved.get(), error);
    });
  }
  CHECK_FALSE(saved.text.empty());

  for (std::string binary : {saved.text, std::string(100, 'x')}) {
    Opening opening;
    cubist_program* program = nullptr;
    check("load", [&](const cubist_sink* error) {
      return binaries.load(opening.device, code.data(), code.size(), binary.data(), binary.size(),
                           &program, error);
    });
    std::ranges::fill(binary, '?');
    const Memory memory = opening.upload({1, 2});
    opening.launch(program, memory, 2, 5);
    CHECK(opening.download(memory, 2) == Words{8, 11});
    calls().unload(opening.device, program);
  }
}

TEST_CASE("timestamps take tickets, and lie between the host's readings", "[abi]") {
  const auto clock = listed().compiler->plugin().timestamps();
  REQUIRE(bool(clock.create) == (clock.destroy && clock.record && clock.elapsed));
  if (!clock.create) return;
  Opening opening;
  std::array<cubist_timestamp*, 2> stamps{};
  for (cubist_timestamp*& stamp : stamps) {
    const runtime::Sink message;
    const cubist_status status = clock.create(opening.device, &stamp, message.get());
    if (status == CUBIST_UNSUPPORTED) return;
    REQUIRE(status == CUBIST_OK);
  }
  const auto record = [&](cubist_timestamp* stamp) {
    opening.wait(opening.submit("record", [&](const cubist_sink* error) {
      return clock.record(opening.queue, stamp, error);
    }));
  };
  cubist_program* program = opening.load(compile(step_kernel()));
  const Memory memory = opening.upload({0});

  using Host = std::chrono::steady_clock;
  for (int round = 0; round < 2; ++round) {
    const auto before_both = Host::now();
    record(stamps[0]);
    const auto after_first = Host::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    opening.launch(program, memory, 1, 1);
    const auto before_second = Host::now();
    record(stamps[1]);
    const std::chrono::duration<double, std::nano> inner = before_second - after_first,
                                                   outer = Host::now() - before_both;
    u64 nanoseconds = 0;
    check("elapsed", [&](const cubist_sink* error) {
      return clock.elapsed(opening.device, stamps[0], stamps[1], &nanoseconds, error);
    });
    // A driver may round the length of its tick.
    CHECK(static_cast<double>(nanoseconds) >= 0.95 * inner.count());
    CHECK(static_cast<double>(nanoseconds) <= 1.05 * outer.count());
  }
  CHECK(opening.download(memory, 1) == Words{4});
  for (cubist_timestamp* stamp : stamps) clock.destroy(opening.device, stamp);
}

// A machine may have no second device, and a library's own launch is what can go wrong.
TEST_CASE("all_reduce over one device takes a ticket, and keeps the values", "[abi]") {
  const auto collectives = listed().compiler->plugin().collectives();
  REQUIRE(bool(collectives.supports) == bool(collectives.all_reduce));
  if (!collectives.supports || collectives.supports(CUBIST_U32) == 0) return;
  Opening opening;
  const Memory memory = opening.upload({4, 5, 6});
  const cubist_range range{memory.handle, 4, 8, 1};
  opening.wait(opening.submit("all_reduce", [&](const cubist_sink* error) {
    return collectives.all_reduce(&opening.queue, &range, 1, CUBIST_U32, CUBIST_OP_ADD, error);
  }));
  CHECK(opening.download(memory, 3) == Words{4, 5, 6});
}

}  // namespace
}  // namespace cubist::conformance::abi
