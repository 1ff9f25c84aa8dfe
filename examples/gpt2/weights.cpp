#include "weights.hpp"

#include "files.hpp"

#include <cubist/kernels/elementwise.hpp>

namespace gpt2 {
namespace {

using namespace cubist;
using Json = nlohmann::json;

/// The length of a header, that header in JSON, and the tensors' bytes.
class Safetensors {
 public:
  Safetensors(const Device& device, const std::filesystem::path& file)
      : device_(device), file_(file), stream_(open(file)) {
    u64 length = 0;
    std::ranges::copy(bytes(0, sizeof length), reinterpret_cast<std::byte*>(&length));
    header_ = reading(file_, [&] { return Json::parse(bytes(sizeof length, length)); });
    start_ = sizeof length + length;
  }

  /// As f32.
  Floats load(const std::string& name, const Dims& shape) {
    return reading(file_, [&] {
      const Json& entry = header_.at(header_.contains(name) ? name : "transformer." + name);
      const auto [begin, end] = entry.at("data_offsets").get<std::array<u64, 2>>();
      const AnyTensorBuffer stored = device_.alloc_tensor(type_of(entry.at("dtype")), shape);
      if (!std::ranges::equal(entry.at("shape").get<std::vector<u64>>(), shape) ||
          end - begin != stored.size() * size_of(stored.type())) {
        throw damaged(file_, "the size of " + name + " does not go with config.json");
      }
      stored.buffer().write(bytes(start_ + begin, end - begin));
      if (stored.type() == ElementType::f32) return stored.as<f32>();
      const Floats widened = device_.alloc_tensor<f32>(stored.shape());
      kernels::cast(stored, widened);
      return widened;
    });
  }

  Affine norm(const std::string& name, u64 width) {
    return {load(name + ".weight", {width}), load(name + ".bias", {width})};
  }

  /// A product with one row is fastest where each output's weights are neighbours in memory.
  Affine linear(const std::string& name, u64 inputs, u64 outputs) {
    const Floats by_output = device_.alloc_tensor<f32>({outputs, inputs});
    kernels::transpose(load(name + ".weight", {inputs, outputs}), by_output);
    return {by_output.permute({1, 0}), load(name + ".bias", {outputs})};
  }

 private:
  std::vector<std::byte> bytes(u64 offset, u64 count) {
    const u64 size = std::filesystem::file_size(file_);
    if (offset > size || count > size - offset) throw damaged(file_, "it is too short");
    std::vector<std::byte> result(count);
    stream_.seekg(static_cast<std::streamoff>(offset));
    if (!stream_.read(reinterpret_cast<char*>(result.data()), std::ssize(result))) {
      throw damaged(file_, "a read failed");
    }
    return result;
  }

  ElementType type_of(const std::string& name) const {
    if (name == "F32") return ElementType::f32;
    if (name == "F16") return ElementType::f16;
    if (name == "BF16") return ElementType::bf16;
    throw damaged(file_, "it holds " + name + ", and not F32, F16 or BF16");
  }

  Device device_;
  std::filesystem::path file_;
  std::ifstream stream_;
  Json header_;
  u64 start_ = 0;
};

struct Settings {
  u32 width, inner_width, heads, blocks, vocabulary, context;
  f32 epsilon;
};

Settings read_settings(const std::filesystem::path& file) {
  const Json config = Json::parse(open(file));
  const Json usual{{"activation_function", "gelu_new"},
                   {"scale_attn_weights", true},
                   {"scale_attn_by_inverse_layer_idx", false},
                   {"tie_word_embeddings", true}};
  for (const auto& setting : usual.items()) {
    if (config.value(setting.key(), setting.value()) == setting.value()) continue;
    throw damaged(file, setting.key() + " is not " + setting.value().dump());
  }
  const u32 width = config.at("n_embd"), heads = config.at("n_head");
  if (heads == 0 || width % heads != 0) throw damaged(file, "n_head does not divide n_embd");
  const Json inner = config.value("n_inner", Json());
  return {width,
          inner.is_null() ? 4 * width : inner.get<u32>(),
          heads,
          config.at("n_layer"),
          config.at("vocab_size"),
          config.at("n_positions"),
          config.at("layer_norm_epsilon")};
}

}  // namespace

Weights load_weights(const Device& device, const std::filesystem::path& folder) {
  const std::filesystem::path config = folder / "config.json";
  const Settings settings = reading(config, [&] { return read_settings(config); });
  const u64 width = settings.width, inner = settings.inner_width;
  Safetensors file(device, folder / "model.safetensors");
  Weights weights{.heads = settings.heads,
                  .epsilon = settings.epsilon,
                  .of_tokens = file.load("wte.weight", {settings.vocabulary, width}),
                  .of_positions = file.load("wpe.weight", {settings.context, width}),
                  .final_norm = file.norm("ln_f", width)};
  for (u32 i = 0; i < settings.blocks; ++i) {
    const std::string block = "h." + std::to_string(i);
    weights.blocks.push_back(
        {file.norm(block + ".ln_1", width), file.linear(block + ".attn.c_attn", width, 3 * width),
         file.linear(block + ".attn.c_proj", width, width), file.norm(block + ".ln_2", width),
         file.linear(block + ".mlp.c_fc", width, inner),
         file.linear(block + ".mlp.c_proj", inner, width)});
  }
  device.trim_memory();  // of the weights as they were stored
  return weights;
}

}  // namespace gpt2
