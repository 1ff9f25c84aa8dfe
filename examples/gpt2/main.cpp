// Generates text with GPT-2, on the device that the config selects.
#include "model.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <chrono>

namespace {

using namespace gpt2;
using Clock = std::chrono::steady_clock;

struct Options {
  std::string folder;
  std::vector<std::string> prompts;
  std::size_t count = 40;
  bool as_numbers = false;
};

void generate(Model& model, const Tokenizer& tokenizer, const std::string& text,
              const Options& options) {
  std::vector<Token> prompt = tokenizer.encode(text);
  if (prompt.empty()) prompt.push_back(tokenizer.end_of_text());
  if (prompt.size() + options.count > model.context()) {
    throw std::runtime_error(
        fmt::format("a prompt of {} tokens and {} more do not fit the context of {}; shorten the "
                    "prompt, or lower --tokens",
                    prompt.size(), options.count, model.context()));
  }
  const auto show = [&](Token token) {
    fmt::print("{}", options.as_numbers ? fmt::format("{} ", token) : tokenizer.bytes_of(token));
    std::fflush(stdout);
  };
  for (const Token token : prompt) show(token);

  Token token = model.start(prompt);
  show(token);
  const auto start = Clock::now();
  std::size_t steps = 0;
  for (; steps + 1 < options.count && token != tokenizer.end_of_text(); ++steps) {
    token = model.next();
    show(token);
  }
  const std::chrono::duration<double> time = Clock::now() - start;
  fmt::print("\n");
  std::fflush(stdout);
  if (steps > 0) fmt::print(stderr, "{:.1f} tokens/s\n", static_cast<double>(steps) / time.count());
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Continues each prompt with the tokens that GPT-2 finds likeliest.");
  app.add_option("folder", options.folder, "The model's files, as openai-community/gpt2 has them")
      ->required();
  // CLI11 would read a text in brackets as a list, if the option's variable were one.
  app.add_option("prompt,-p,--prompt", "A text to continue; more follow with -p")
      ->required()
      ->take_all()
      ->each([&](const std::string& text) { options.prompts.push_back(text); });
  app.add_option("-n,--tokens", options.count, "The most tokens to add")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  app.add_flag("--numbers", options.as_numbers, "Print the tokens' numbers, and not their text");
  CLI11_PARSE(app, argc, argv);

  const Tokenizer tokenizer(options.folder);
  const cubist::Device device = cubist::Device::select();
  fmt::print(stderr, "on {} ({})\n", device.info().id, device.info().name);
  Model model(device, options.folder);
  for (const std::string& prompt : options.prompts) generate(model, tokenizer, prompt, options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpt2: %s\n", error.what());
  return 1;
}
