// What a Kernel refuses, and what it keeps. The suite runs them on every device.
#include "testing.hpp"

#include <cubist/kernel.hpp>

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <random>

namespace cubist {
namespace {

using testing::check_error;
using Kind = Kernel::Parameter::Kind;
using Inputs = Kernel::Inputs;
constexpr ErrorCode bad_argument = ErrorCode::invalid_argument,
                    bad_kernel = ErrorCode::invalid_kernel;

const Device& cpu() {
  static const Device device = Device::open("cpu", Config::parse(R"({"cache": false})"));
  return device;
}

void scale(Slice<const Vec<f32>> in, View<f32, 2> out, U8 factor) {
  out[{0, absolute_pos()}] = in[absolute_pos()].sum() * F32(factor);
}

Kernel scaling(const Grid& grid = units(1)) {
  return Kernel::trace<scale>(cpu(), grid, Buffer<f32>().vectorized(2),
                              cpu().alloc_tensor<f32>({2, 2}), 0);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != text.npos);
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("a Kernel describes its parameters") {
  const Kernel kernel = scaling();
  const Kernel::Signature& signature = kernel.signature();
  CHECK(signature.name.ends_with("scale"));
  CHECK(signature.grid.unit_count.has_value());
  CHECK(signature.parameters ==
        std::vector<Kernel::Parameter>{{.kind = Kind::slice, .is_read_only = true, .width = 2},
                                       {.kind = Kind::tensor, .rank = 2, .is_contiguous = true},
                                       {.type = ElementType::u8}});
}

TEST_CASE("a Kernel refuses arguments that do not suit it") {
  const Kernel kernel = scaling();
  const Buffer<f32> scalars = cpu().zeros<f32>(8);
  const Buffer<Vec<f32>> in = scalars.vectorized(2);
  const TensorBuffer<f32> out = cpu().alloc_tensor<f32>({4, 4});
  const auto refuses = [&](std::string_view why,
                           std::initializer_list<Kernel::Argument> arguments) {
    check_error(bad_argument, {"scale on cpu:0", why},
                [&] { kernel.launch(cpu(), units(4), arguments); });
  };
  refuses(
      "takes 3 arguments, and is given 2; pass one for each of (slice of f32x2, tensor of f32, "
      "scalar of u8)",
      {in, out});
  refuses("argument 1 is a number", {1, out, 1});
  refuses("argument 3 is a buffer", {in, out, in});
  refuses("argument 1 is a buffer of i32", {cpu().zeros<i32>(8).vectorized(2), out, 1});
  refuses("pass vectorized(2)", {scalars, out, 1});
  refuses("argument 2 has rank 1", {in, scalars, 1});
  refuses("argument 2 has the strides {1, 4}", {in, out.permute({1, 0}), 1});
  refuses("argument 3 is 256, which does not fit u8", {in, out, 256});
  refuses("argument 3 is 1.5", {in, out, 1.5});
  refuses("a tensor that is not contiguous", {out.slice(1, 0, 2).vectorized(2), out, 1});
  refuses("a size or a stride past",
          {in, scalars.slice(0, 1).tensor({1, 1}).broadcast({1 << 20, 1 << 20}), 1});
  const Device other = Device::open("reference:0", Config::parse("{}"));
  refuses("is a buffer on reference:0", {other.zeros<f32>(8).vectorized(2), out, 1});
}

TEST_CASE("a Kernel refuses memory that is less aligned than a lane that it accesses") {
  const Kernel kernel = Kernel::parse(R"(cubist-ir 2
kernel "wide" cube=1,1,1
parameter 0: slice u8x4 align=4
root 0: global align=4 address=0.address
{
  %0: u32 = unit_id
  %1: u32 = constant 16909060
  store %0, %1 root=0 stride=4 align=4
})");
  const Buffer<u8> bytes = cpu().zeros<u8>(8);
  const auto launch_from = [&](u64 first) {
    kernel.launch(cpu(), {.cube_dim = {1}}, {bytes.slice(first, 4).vectorized(4)});
  };
  launch_from(4);
  check_error(bad_argument, {"argument 1 as u32", "aligned to 4 bytes"}, [&] { launch_from(1); });
  CHECK(bytes.read() == std::vector<u8>{0, 0, 0, 0, 4, 3, 2, 1});
}

TEST_CASE("a Kernel refuses a grid that it was not traced for") {
  const Buffer<Vec<f32>> in = cpu().zeros<f32>(8).vectorized(2);
  const TensorBuffer<f32> out = cpu().alloc_tensor<f32>({4, 4});
  const auto refuses = [&](std::string_view why, const Grid& traced, const Grid& launched) {
    check_error(bad_argument, {why},
                [&] { scaling(traced).launch(cpu(), launched, {in, out, 1}); });
  };
  const Grid cubes{.cube_dim = {8}};
  refuses("traced for units(n)", units(1), cubes);
  refuses("a cube_dim of 8 x 1 x 1", cubes, units(8));
  refuses("its cube_dim is 1 x 1 x 1", cubes, {.cube_count = {4}});
  refuses("grid.unchecked()", cubes.unchecked(), cubes);
  refuses("is_large", units(1), units(u64{1} << 31));
  scaling(cubes).launch(cpu(), cubes.unchecked(), {in, out, 1});
  cpu().wait();
}

TEST_CASE("a large Kernel refuses a launch that its 32-bit forms cannot count") {
  const Kernel kernel =
      Kernel::parse(Kernel::trace(cpu(), {.name = "k", .is_large = true}, [](const Inputs& /*in*/) {
                      absolute_pos();
                    }).text());
  check_error(bad_argument, {"use absolute_pos64()"},
              [&] { kernel.launch(cpu(), units(u64{1} << 33), {}); });
}

TEST_CASE("a large Kernel takes the tensors that its body can count") {
  const auto counting = [](U64 (*count)(const Tensor<const u8>&)) {
    const Kernel::Signature signature{
        .name = "k",
        .parameters = {{Kind::tensor, ElementType::u8, true, 2}, {Kind::slice, ElementType::u64}},
        .is_large = true};
    return Kernel::trace(cpu(), signature, [=](const Inputs& in) {
      in.get<Slice<u64>>(1)[0] = count(in.get<Tensor<const u8>>(0));
    });
  };
  const Kernel narrow =
      counting([](const Tensor<const u8>& x) { return U64(x.linear().len() + x.stride(1)); });
  const Kernel wide = counting([](const Tensor<const u8>& x) { return x.linear().len64(); });
  const TensorBuffer<u8> one = cpu().alloc_tensor<u8>({1, 1}),
                         huge = one.broadcast({1 << 20, 1 << 20});
  const Buffer<u64> out = cpu().zeros<u64>(1);
  narrow.launch(cpu(), units(1), {one.broadcast({3, 5}), out});
  CHECK(out.read()[0] == 15);
  wide.launch(cpu(), units(1), {huge, out});
  CHECK(out.read()[0] == u64{1} << 40);
  check_error(bad_argument, {"argument 1", "len64()"},
              [&] { narrow.launch(cpu(), units(1), {huge, out}); });
}

TEST_CASE("a signature and its body must make sense") {
  const auto refuses = [](std::string_view why, const Kernel::Parameter& parameter) {
    check_error(bad_argument, {"parameter 0", why},
                [&] { Kernel::trace(cpu(), {"k", {parameter}}, [](const Inputs& /*in*/) {}); });
  };
  refuses("power of two", {.kind = Kind::slice, .width = 3});
  refuses("power of two", {.kind = Kind::slice, .width = 256});
  refuses("at most 8 axes", {.kind = Kind::tensor, .rank = 264});
  refuses("1 to 5 axes", {.kind = Kind::tensor_map});
  refuses("32- or 64-bit integer", {.kind = Kind::divisor});
  refuses("no ElementType", {.type = ElementType{}});
  refuses("only a tensor", {.kind = Kind::slice, .rank = 2});
  check_error(ErrorCode::unsupported, {"more than 256 parameters"}, [] {
    Kernel::trace(cpu(), {"k", std::vector<Kernel::Parameter>(257)}, [](const Inputs& /*in*/) {});
  });

  const auto body_refused = [](std::string_view why,
                               const std::function<void(const Inputs&)>& body) {
    check_error(bad_kernel, {__FILE__, why}, [&] {
      Kernel::trace(cpu(), {"k", {{.kind = Kind::slice, .is_read_only = true}}}, body);
    });
  };
  body_refused("there is no parameter 1", [](const Inputs& in) { in.get<F32>(1); });
  body_refused("get it as a Slice", [](const Inputs& in) { in.get<F32>(0); });
  body_refused("name that type", [](const Inputs& in) { in.get<Slice<const i32>>(0); });
  body_refused("read-only", [](const Inputs& in) { in.get<Slice<f32>>(0); });
  body_refused("read-only", [](const Inputs& in) { in.elements<f64>(0); });
  body_refused("not Vecs", [](const Inputs& in) { in.get<Slice<const Vec<f32>>>(0); });
}

TEST_CASE("a Kernel is known by what it is") {
  const auto storing = [](u32 number) {
    return Kernel::trace(cpu(), {"store", {{Kind::slice, ElementType::u32}}},
                         [=](const Inputs& in) { in.get<Slice<u32>>(0)[0] = number; });
  };
  const Buffer<u32> out = cpu().zeros<u32>(1);
  const u64 before = cpu().kernel_counts().compiled;
  for (const u32 number : {1U, 2U, 1U, 2U}) {
    storing(number).launch(cpu(), units(1), {out});
    CHECK(out.read()[0] == number);
  }
  CHECK(cpu().kernel_counts().compiled == before + 2);
  CHECK(storing(1) == storing(1));
  CHECK(storing(1) != storing(2));
  CHECK(storing(1).hash().size() == 32);
}

TEST_CASE("a Kernel needs the promises that it has counted on, and no others") {
  const auto text_of = [](void (*body)()) {
    return Kernel::trace(cpu(), {"k"}, [=](const Inputs& /*in*/) { body(); }).text();
  };
  const std::string limits = text_of([] { println("{}", capabilities().max_cube_dim); });
  CHECK(limits.find("subnormals") == limits.npos);
  CHECK(limits.find("cube_progress") == limits.npos);
  CHECK(limits.find("plane=") == limits.npos);
  testing::check_contains(text_of([] { println("{}", capabilities().plane_dim >= 64); }),
                          {"plane="});
  testing::check_contains(text_of([] {
                            if (!capabilities().keeps_f64_subnormals)
                              throw std::runtime_error("it needs them");
                          }),
                          {" f64_subnormals"});
  testing::check_contains(text_of([] { println("{}", capabilities().keeps_f32_subnormals); }),
                          {" f32_subnormals"});
  const bool promises_progress = cpu().info().capabilities.has(Feature::cube_progress);
  const std::string waiting =
      Kernel::trace(cpu(), {"k"}, [=](const Inputs& /*in*/) {
        // It is told the truth each time, so it may assert this.
        CHECK(capabilities().has(Feature::cube_progress) == promises_progress);
      }).text();
  CHECK((waiting.find("needs=cube_progress") != waiting.npos) == promises_progress);
}

TEST_CASE("a Kernel is saved to a file, and through a link") {
  namespace fs = std::filesystem;
  const fs::path folder =
      fs::temp_directory_path() / fmt::format("cubist-saved-{}", std::random_device()());
  fs::create_directory(folder);
  std::ofstream(folder / "kept") << "old";
  fs::create_symlink(folder / "kept", folder / "link");
  scaling().save(folder / "link");
  CHECK(Kernel::load(folder / "kept") == scaling());
  check_error(bad_argument, {"absent/file cannot be written"},
              [&] { scaling().save(folder / "absent/file"); });
  check_error(bad_argument, {"absent", "cannot be read"}, [&] { Kernel::load(folder / "absent"); });
  fs::remove_all(folder);
}

TEST_CASE("the loader refuses damaged kernels") {
  const std::string text = scaling().text();
  const auto refuses = [&](std::string_view why, std::string_view from, std::string_view to) {
    check_error(bad_kernel, {why}, [&] { Kernel::parse(replaced(text, from, to)); });
  };
  refuses("version 3", "cubist-ir 2", "cubist-ir 3");
  refuses("<text>:3: expected scalar, divisor", ": slice", ": pointer");
  refuses("write align=8", "f32x2 align=8", "f32x2 align=64");
  refuses("at most 8 axes", "rank=2", "rank=9");
  refuses("no parameter has this field", "1.extent.1", "1.extent.2");
  refuses("no parameter has this field", "0.length", "0.address");
  refuses("expected a field", "0.length", "0.size");
  refuses("is read as u8, and its type is u16", "scalar u8", "scalar u16");
  refuses("<text>: kernel", "align=8 read_only\n", "align=8\n");
  refuses("offset is too large", "root=0 stride=8", "root=0 stride=8 offset=2147483644");
  refuses("a root's address", "address=1.address", "address=2.value");
  refuses("two roots", "address=1.address", "address=1.address\nroot 2: global address=1.address");
  refuses("does not suit", "root 0:", "message 0: \"{} {}\" scalar=u32\nroot 0:");
  refuses("too long", "root 0:", "message 0: \"{:2000000000}\" scalar=u32\nroot 0:");
  check_error(bad_kernel, {"several kernels"}, [&] { Kernel::parse(text + text); });
  check_error(bad_kernel, {"no typed parameters"},
              [] { Kernel::parse("cubist-ir 1\nkernel \"k\" cube=1 arguments=32\n{}"); });
  for (std::size_t length = 0; length + 2 < text.size(); length += 7) {
    check_error(bad_kernel, {}, [&] { Kernel::parse(text.substr(0, length)); });
  }
}

struct Weight : AnyFloat<> {};
struct Result : AnyFloat<> {};

TEST_CASE("each placeholder with a name or a number has a type of its own") {
  constexpr auto convert = [](Slice<const Weight> a, Slice<const AnyFloat<>> b,
                              Slice<const AnyFloat<100>> c, Slice<Result> out) {
    out[0] = cast<Result>(a[0]) + cast<Result>(b[0]) + cast<Result>(c[0]);
  };
  const Buffer<f64> out = cpu().zeros<f64>(1);
  cpu().launch(convert, units(1), cpu().upload<f16>({f16(1.0f)}), cpu().upload<f32>({2}),
               cpu().upload<bf16>({bf16(4.0f)}), out);
  CHECK(out.read()[0] == 7);
  check_error(bad_argument, {"Weight is both f64 and f32"}, [&] {
    cpu().launch([](Slice<Weight> /*a*/, Slice<Weight> /*b*/) {}, units(1), out, Buffer<f32>());
  });
}

}  // namespace
}  // namespace cubist
