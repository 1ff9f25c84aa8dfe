// Fuses an expression that you type into one kernel, whose parameters are known only at run time.
//
//   fuse "a * x + sin(y) / 2" [FILE]
//
// Each name in the expression becomes an input buffer. With FILE, the kernel is saved there too.
#include <cubist/kernel.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iostream>
#include <numeric>

using namespace cubist;

namespace {

constexpr const char* usage =
    "usage: fuse EXPRESSION [FILE], with names, numbers, + - * / ( ), abs, cos, exp, log, sin, "
    "sqrt and tanh";

/// Parses by recursive descent. `T` is what the expression is computed in, so with `F32` each
/// operator is traced as it is parsed.
template <class T>
class Expression {
 public:
  Expression(std::string_view text, std::function<T(const std::string&)> variable)
      : rest_(text), variable_(std::move(variable)) {}

  T value() {
    T result = sum();
    if (next() != '\0') refuse("an operator");
    return result;
  }

 private:
  T sum() {
    T result = product();
    for (;;) {
      if (accept('+')) {
        result += product();
      } else if (accept('-')) {
        result -= product();
      } else {
        return result;
      }
    }
  }

  T product() {
    T result = factor();
    for (;;) {
      if (accept('*')) {
        result *= factor();
      } else if (accept('/')) {
        result /= factor();
      } else {
        return result;
      }
    }
  }

  T factor() {
    if (accept('-')) return -factor();
    if (accept('+')) return factor();
    if (next() == '(') return in_parentheses();
    if (is_in_name(next()) && std::isdigit(next()) == 0) {
      std::string name;
      while (!rest_.empty() && is_in_name(static_cast<unsigned char>(rest_[0]))) name += take();
      return next() == '(' ? call(name, in_parentheses()) : variable_(name);
    }
    float number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) refuse("a number, a name or (");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return number;
  }

  T in_parentheses() {
    take();
    T result = sum();
    if (!accept(')')) refuse(")");
    return result;
  }

  static T call(const std::string& name, const T& x) {
    using std::abs, std::cos, std::exp, std::log, std::sin, std::sqrt, std::tanh;
    if (name == "abs") return abs(x);
    if (name == "cos") return cos(x);
    if (name == "exp") return exp(x);
    if (name == "log") return log(x);
    if (name == "sin") return sin(x);
    if (name == "sqrt") return sqrt(x);
    if (name == "tanh") return tanh(x);
    throw std::runtime_error("there is no function " + name + "\n" + usage);
  }

  static bool is_in_name(unsigned char mark) { return std::isalnum(mark) != 0 || mark == '_'; }

  unsigned char next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    return rest_.empty() ? '\0' : static_cast<unsigned char>(rest_[0]);
  }
  char take() {
    const char first = rest_[0];
    rest_.remove_prefix(1);
    return first;
  }
  bool accept(char mark) { return next() == mark && take() == mark; }
  [[noreturn]] void refuse(const std::string& wanted) const {
    throw std::runtime_error("expected " + wanted + " at \"" + std::string(rest_) + "\"\n" + usage);
  }

  std::string_view rest_;
  std::function<T(const std::string&)> variable_;
};

/// The output is parameter 0, and the names follow.
Kernel fuse(const Device& device, std::string_view text, const std::vector<std::string>& names) {
  using Kind = Kernel::Parameter::Kind;
  Kernel::Signature signature{.name = "fused(out", .parameters = {{.kind = Kind::slice}}};
  for (const std::string& name : names) {
    signature.name += ", " + name;
    signature.parameters.push_back({.kind = Kind::slice, .is_read_only = true});
  }
  signature.name += ")";
  return Kernel::trace(device, signature, [&](const Kernel::Inputs& inputs) {
    const U32 i = absolute_pos();
    const auto element = [&](const std::string& name) -> F32 {
      const auto index = static_cast<u32>(std::ranges::find(names, name) - names.begin());
      return inputs.get<Slice<const f32>>(1 + index)[i];
    };
    inputs.get<Slice<f32>>(0)[i] = Expression<F32>(text, element).value();
  });
}

void run(std::string_view text, const char* file) {
  if (text.starts_with("--")) throw std::runtime_error(usage);
  if (text.size() > 4096) throw std::runtime_error("the expression is longer than 4096 characters");
  // Computing it once on the host finds its names, and any mistake.
  std::vector<std::string> names;
  Expression<float>(text, [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return 0.0F;
  }).value();

  const Device device = Device::select();
  const Kernel kernel = fuse(device, text, names);
  if (file != nullptr) kernel.save(file);

  // The first name counts from 1, the second from 2, and so on.
  std::vector<float> values(8);
  const Buffer<f32> out = device.alloc<f32>(values.size());
  std::vector<Kernel::Argument> arguments{out};
  for (const std::string& name : names) {
    std::iota(values.begin(), values.end(), static_cast<float>(arguments.size()));
    arguments.emplace_back(device.upload(values));
    std::cout << name << " = " << values[0] << ", " << values[1] << ", ...\n";
  }
  kernel.launch(device, units(out.size()), arguments);

  std::cout << text << " on " << device.info().id << ":";
  for (const float value : out.read()) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "a * x + sin(y) / 2", argc > 2 ? argv[2] : nullptr);
  } catch (const std::exception& error) {
    std::cerr << "fuse: " << error.what() << '\n';
    return 1;
  }
}
