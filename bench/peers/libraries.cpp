// The kernel library's jobs on the CPU, by the fastest of oneDNN, OpenBLAS and a plain loop. Cubist
// only holds and checks the data.
#include "../blocks.hpp"

#include <cblas.h>
#include <fmt/format.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <map>
#include <numeric>
#include <thread>

namespace cubist::bench {
namespace {

using Ways = std::map<std::string, std::function<void()>>;

const dnnl::engine& engine() {
  static const dnnl::engine only(dnnl::engine::kind::cpu, 0);
  return only;
}

dnnl::memory memory_of(const AnyTensorBuffer& tensor) {
  using Type = dnnl::memory::data_type;
  const std::map<ElementType, Type> types{{ElementType::f32, Type::f32},
                                          {ElementType::bf16, Type::bf16},
                                          {ElementType::i8, Type::s8},
                                          {ElementType::i32, Type::s32}};
  const Dims shape = tensor.shape(), strides = tensor.strides();
  const dnnl::memory::desc form(dnnl::memory::dims(shape.begin(), shape.end()),
                                types.at(tensor.type()),
                                dnnl::memory::dims(strides.begin(), strides.end()));
  return {form, engine(), tensor.buffer().address()};
}

std::function<void()> by_onednn(const Job& job, Work work) {
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  AnyTensorBuffer out = work.results[0].first;
  if (job.name == "conv2d") {
    for (AnyTensorBuffer* tensor : {&work.inputs[0], &work.inputs[1], &out}) {
      *tensor = tensor->permute({0, 3, 1, 2});
    }
  }
  std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_SRC, memory_of(work.inputs[0])},
                                                  {DNNL_ARG_DST, memory_of(out)}};
  const auto from = arguments[DNNL_ARG_SRC].get_desc(), to = arguments[DNNL_ARG_DST].get_desc();
  const dnnl::stream stream(engine());
  dnnl::primitive primitive;
  if (job.name == "gelu") {
    primitive =
        dnnl::eltwise_forward({engine(), inference, dnnl::algorithm::eltwise_gelu_erf, from, to});
  } else if (job.name == "softmax") {
    primitive = dnnl::softmax_forward(
        {engine(), inference, dnnl::algorithm::softmax_accurate, from, to, 1});
  } else if (job.name == "layer_norm") {
    const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
    primitive = dnnl::layer_normalization_forward({engine(), inference, from, to, 1e-5f, flags});
    arguments[DNNL_ARG_SCALE] = memory_of(work.inputs[1]);
    arguments[DNNL_ARG_SHIFT] = memory_of(work.inputs[2]);
  } else if (job.name == "conv2d") {
    // It may lay the filters out as it likes, before the timing.
    dnnl::memory given = memory_of(work.inputs[1]);
    const dnnl::memory::desc any(given.get_desc().get_dims(), given.get_desc().get_data_type(),
                                 dnnl::memory::format_tag::any);
    const dnnl::convolution_forward::primitive_desc plan(engine(), inference,
                                                         dnnl::algorithm::convolution_auto, from,
                                                         any, to, {1, 1}, {1, 1}, {1, 1});
    dnnl::memory& filters = arguments[DNNL_ARG_WEIGHTS] = {plan.weights_desc(), engine()};
    dnnl::reorder(given, filters).execute(stream, given, filters);
    primitive = dnnl::convolution_forward(plan);
  } else if (job.name == "biased_matmul") {
    const dnnl::memory& b = arguments[DNNL_ARG_WEIGHTS] = memory_of(work.inputs[1]);
    const dnnl::memory& bias = arguments[DNNL_ARG_BIAS] =
        memory_of(work.inputs[2].reshape({1, job.sizes[1]}));
    dnnl::post_ops epilogue;
    epilogue.append_eltwise(dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(epilogue);
    primitive = dnnl::matmul({engine(), from, b.get_desc(), bias.get_desc(), to, attributes});
  } else {
    const dnnl::memory& b = arguments[DNNL_ARG_WEIGHTS] = memory_of(work.inputs[1]);
    primitive = dnnl::matmul({engine(), from, b.get_desc(), to});
  }
  return [=] { primitive.execute(stream, arguments); };
}

/// As fast as memory is read, which takes several streams for each core.
void add_up(const float* values, u64 count, float* out) {
  constexpr u64 lanes = 16, streams = 8, gap = 1 << 14;
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (u64 start = 0; start < count; start += streams * gap) {
    std::array<float, streams * lanes> sums{};
    for (u64 i = start; i < start + gap; i += lanes) {
      for (u64 stream = 0; stream < streams; ++stream) {
        for (u64 lane = 0; lane < lanes; ++lane)
          sums[stream * lanes + lane] += values[i + stream * gap + lane];
      }
    }
    total += std::reduce(sums.begin(), sums.end());
  }
  *out = static_cast<float>(total);
}

Ways ways_for(const Job& job, const Work& work) {
  Ways ways;
  const auto floats = [](const AnyTensorBuffer& tensor) {
    return static_cast<float*>(tensor.buffer().address());
  };
  float *a = floats(work.inputs[0]), *b = floats(work.inputs.back());
  float* out = floats(work.results[0].first);
  if (job.name == "sum") return {{"a plain loop", [=] { add_up(a, job.sizes[0], out); }}};
  ways["oneDNN"] = by_onednn(job, work);
  if (job.type != "f32" || (job.name != "matmul" && job.name != "linear")) return ways;
  const auto m = static_cast<int>(job.sizes[0]), n = static_cast<int>(job.sizes[1]),
             k = static_cast<int>(job.sizes[2]);
  const bool is_turned = job.name == "linear";
  ways["OpenBLAS"] = [=] {
    if (is_turned && m == 1) {
      return cblas_sgemv(CblasRowMajor, CblasNoTrans, n, k, 1, b, k, a, 1, 0, out, 1);
    }
    cblas_sgemm(CblasRowMajor, CblasNoTrans, is_turned ? CblasTrans : CblasNoTrans, m, n, k, 1, a,
                k, b, is_turned ? k : n, 0, out, n);
  };
  return ways;
}

Timer timer_for(const std::string& request) {
  const Job job = Job::parse(request);
  const Device device = Device::open("cpu:0");
  Work work = job.name == "biased_matmul" ? block_work(device, job).work : work_for(device, job);
  if (job.name == "gelu") {  // oneDNN's is less exact than Cubist's has to be
    work.results[0].second = {[x = oracle::HostTensor(work.inputs[0])](const Dims& at) {
      return oracle::Exact{oracle::gelu(x.at(at)), 2e-6};
    }};
  }
  const auto measure = [work](const std::function<void()>& run) { return time_calls(run, [] {}); };
  std::map<double, Timer> timers;
  for (const auto& [name, run] : ways_for(job, work)) {
    check(job, work, run);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // the last one's threads may spin
    timers[median({measure(run), measure(run), measure(run)})] = {std::bind_front(measure, run),
                                                                  name};
  }
  return timers.begin()->second;
}

std::string start() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("oneDNN {}.{} or OpenBLAS", version->major, version->minor);
}

}  // namespace
}  // namespace cubist::bench

int main() { return cubist::bench::serve(cubist::bench::start, cubist::bench::timer_for); }
