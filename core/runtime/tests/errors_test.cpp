// Who is told of an error in queued work.
#include "work_support.hpp"

namespace cubist::testing {
namespace {

void expect_zero(Tensor<u32> x, U32 label) {
  const U32 i = absolute_pos();
  Assert(x.linear()[i] == 0, "label {}", label);
  x.linear()[i] = 0;
}

void fail_on(const TensorBuffer<u32>& x, u32 label) {
  x.buffer().device().launch<expect_zero>(units(x.size()), x, label);
}

TensorBuffer<u32> ones(const Device& device, u64 rows = 1, u64 columns = 4) {
  return device.alloc<u32>(rows * columns, 1).tensor({rows, columns});
}

TEST_CASE("the launcher and each reader are told once, and a bystander never") {
  const Device device = fresh_device();
  const auto bad = ones(device), other = ones(device);
  const Queue queue = GENERATE(true, false) ? device.new_queue() : device.queue();
  queue.run([&] { fail_on(bad, 1); });
  CHECK(error_in_new_thread([&] { other.read(), other.buffer().fill(2); }).empty());
  for (int reader = 0; reader < 2; ++reader) {
    check_contains(error_in_new_thread([&] { bad.read(); }), {"label 1"});
  }
  check_contains(error_in_new_thread([&] { bad.buffer().map([](std::span<u32>) {}); }),
                 {"label 1"});
  CHECK(error_in_new_thread([&] { device.wait(); }).empty());
  check_error(ErrorCode::kernel_fault, {"label 1"}, [&] { queue.wait(); });
  CHECK(bad.read() == Words(4, 1));
  CHECK_NOTHROW(device.wait());
}

TEST_CASE("an error follows the results through copies, kernels, graphs and queues") {
  const Device device = fresh_device();
  const Buffer<u32> bad = ones(device).buffer(), last = device.zeros<u32>(4);
  const Buffer<u32> middle = device.zeros<u32>(4);
  const Graph graph = device.record([&] { device.launch<twice>(units(4), middle, last); });
  const bool is_known_early = GENERATE(true, false);
  device.new_queue().run([&] { fail_on(bad.tensor({4}), 2); });
  if (is_known_early) check_error(ErrorCode::kernel_fault, {"label 2"}, [&] { device.wait(); });
  CHECK(error_in_new_thread([&] {
          const Buffer<u32> temporary = device.alloc<u32>(4);
          temporary.copy_from(bad);
          device.new_queue().run([&] { device.launch<twice>(units(4), temporary, middle); });
          graph.launch();
        }).empty());
  check_contains(error_in_new_thread([&] { last.read(); }), {"label 2"});
  static_cast<void>(error_of([&] { device.wait(); }));
}

TEST_CASE("the other columns of a matrix, and what is written anew, are no failed results") {
  const Device device = fresh_device();
  const auto matrix = ones(device, 300, 100), left = matrix.slice(1, 0, 60);
  fail_on(left, 3);
  CHECK(error_in_new_thread([&] { matrix.slice(1, 60, 40).read(); }).empty());
  CHECK(error_in_new_thread([&] { matrix.buffer().slice(160, 40).read(); }).empty());
  CHECK_FALSE(error_in_new_thread([&] { matrix.slice(1, 59, 2).read(); }).empty());
  CHECK(error_in_new_thread([&] { matrix.buffer().slice(0, 20000).fill(0); }).empty());
  CHECK(error_in_new_thread([&] { matrix.slice(0, 0, 200).read(); }).empty());
  CHECK_FALSE(error_in_new_thread([&] { matrix.slice(0, 200, 1).read(); }).empty());

  check_error(ErrorCode::kernel_fault, {"label 3"}, [&] { device.wait(); });
  device.launch<add>(units(matrix.size()), matrix.buffer(), 1);
  CHECK(error_in_new_thread([&] { matrix.read(); }).empty());
}

TEST_CASE("each of several failures reaches its own readers, and device.wait() throws the rest") {
  const Device device = fresh_device();
  const std::array buffers{ones(device), ones(device), ones(device)};
  const Graph graph = device.record([&] { fail_on(buffers[2], 12); });
  error_in_new_thread([&] { fail_on(buffers[0], 10); });
  error_in_new_thread([&] { fail_on(buffers[1], 11); });
  error_in_new_thread([&] { graph.launch(); });
  const std::string second = error_in_new_thread([&] { buffers[1].read(); });
  check_contains(second, {"label 11"});
  CHECK(second.find("label 10") == std::string::npos);
  check_error(ErrorCode::kernel_fault, {"label 10"}, [&] { device.wait(); });
  check_error(ErrorCode::kernel_fault, {"label 12"}, [&] { device.wait(); });
  CHECK_NOTHROW(device.wait());
}

TEST_CASE("one reader hears of each of many failures") {
  const Device device = fresh_device();
  const auto rows = ones(device, 40, 4);
  for (u32 row = 0; row < 40; ++row) fail_on(rows.at(0, row), 100 + row);
  u32 heard = 0;
  error_in_new_thread([&] {
    for (u32 row = 0; row < 40; ++row) {
      heard +=
          error_of([&] { rows.at(0, row).read(); }).ends_with(std::to_string(100 + row)) ? 1U : 0U;
    }
  });
  CHECK(heard == 40);
  CHECK_THROWS(device.wait());
}

TEST_CASE("a read that another thread waits for brings its error") {
  const Device device = fresh_device();
  const auto bad = ones(device);
  Words host(4);
  error_in_new_thread([&] { fail_on(bad, 4); });
  const Event read = bad.buffer().read_async(host);
  error_in_new_thread([&] { bad.buffer().copy_from(device.zeros<u32>(4)); });
  check_contains(error_in_new_thread([&] { read.wait(); }), {"label 4"});
  check_error(ErrorCode::kernel_fault, {"label 4"}, [&] { read.wait(); });
}

TEST_CASE("a failure is not lost among many launches, nor taken for a candidate's") {
  const Device device = fresh_device();
  const auto bad = ones(device), good = device.zeros<u32>(1).tensor({1});
  fail_on(bad, 5);
  for (int i = 0; i < 20'000; ++i) fail_on(good, 6);
  const auto refill = [&] { good.buffer().fill(0); };
  device.tune("refill", {}, {{"one", refill}, {"another", refill}});
  check_error(ErrorCode::kernel_fault, {"label 5"}, [&] { device.wait(); });
  CHECK_NOTHROW(device.wait());
}

TEST_CASE("a checker's fault belongs to its launch too") {
  const Device device = Device::open("reference:0", Config::parse("{}"));
  const Buffer<u32> raced = device.zeros<u32>(1), other = device.zeros<u32>(1);
  device.launch([](Slice<u32> x) { x[0] = absolute_pos(); }, units(2), raced);
  CHECK(error_in_new_thread([&] { other.read(); }).empty());
  check_contains(error_in_new_thread([&] { raced.read(); }), {"data race"});
  check_error(ErrorCode::kernel_fault, {"data race"}, [&] { other.read(); });
}

}  // namespace
}  // namespace cubist::testing
