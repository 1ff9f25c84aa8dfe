// Reads the kernels that `cubist conform --dump FOLDER` wrote.
//
//   suite_kernels coverage FOLDER   fails unless they use every op
//   suite_kernels all FOLDER        lists them
//   suite_kernels sample FOLDER     lists a few that have all their ops and all their types
#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runner/forms.hpp"
#include "runtime/os/files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace cubist::runner {
namespace {

namespace fs = std::filesystem;

/// The smallest first, and each kernel once, though several modes dump it.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::map<std::pair<std::uintmax_t, fs::path>, fs::path> by_size;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != extension) continue;
    by_size.try_emplace({entry.file_size(), entry.path().filename()}, entry.path());
  }
  if (by_size.empty()) fail(ErrorCode::invalid_argument, "{} holds no kernel", folder.string());
  std::vector<fs::path> files;
  for (const auto& [key, file] : by_size) files.push_back(file);
  return files;
}

ir::Kernel read_kernel(const fs::path& file) {
  ir::Kernel kernel =
      ir::parse(runtime::read_file(file, ErrorCode::invalid_argument, runtime::max_ir_bytes), file);
  ir::pack_parameters(kernel);
  return kernel;
}

std::set<Form> forms_in(const ir::Kernel& kernel) {
  std::set<Form> forms;
  ir::walk(kernel.body, [&](const ir::Op& op) { forms.insert(form_of(kernel, op)); });
  return forms;
}

bool has_op(const std::set<Form>& forms, sdk::Opcode code) {
  const auto first = forms.lower_bound({code});
  return first != forms.end() && first->code == code;
}

/// No function of the language gives such an op, so cases reach it through lowering.
bool comes_from_lowering(const sdk::OpInfo& op) { return op.facts.is_unchecked; }

/// Says whether there were any.
bool print_missing_types(const std::set<Form>& traced) {
  std::map<sdk::Opcode, std::vector<std::string>> missing;
  for (const Form& form : all_forms()) {
    const bool is_there = traced.contains({form.code, form.scalar, false}) ||
                          traced.contains({form.code, form.scalar, true});
    // A tile's addresses trace one of these on u32, but no case can choose its type.
    if (comes_from_lowering(sdk::info(form.code))) continue;
    if (has_op(traced, form.code) && !form.is_vector && !is_there) {
      missing[form.code].push_back(type_text(form));
    }
  }
  for (const auto& [code, types] : missing) {
    fmt::print("{} has cases, but none on {}\n", sdk::info(code).name, fmt::join(types, ", "));
  }
  return !missing.empty();
}

void check_coverage(const fs::path& folder) {
  std::set<Form> traced;
  for (const fs::path& file : files_in(folder, ".ir")) traced.merge(forms_in(read_kernel(file)));
  const bool lacks_types = print_missing_types(traced);

  std::vector<sdk::OpInfo> missing;
  for (const sdk::OpInfo& op : sdk::all_ops) {
    if (op.facts.family == sdk::Family::retired) continue;
    // Only a target with a matrix unit has these, and units_test looks for them.
    if (op.facts.family == sdk::Family::matrix_unit) continue;
    if (!has_op(traced, op.code)) missing.push_back(op);
  }
  for (const fs::path& file : files_in(folder, ".lowered")) {
    if (std::ranges::none_of(missing, comes_from_lowering)) break;
    const std::set<Form> lowered = forms_in(read_kernel(file));
    std::erase_if(missing, [&](const sdk::OpInfo& op) {
      return comes_from_lowering(op) && has_op(lowered, op.code);
    });
  }
  std::vector<std::string_view> names;
  for (const sdk::OpInfo& op : missing) names.push_back(op.name);
  if (!names.empty()) {
    fail(ErrorCode::invalid_argument, "these ops have no case: {}; add them in conformance/cases",
         fmt::join(names, ", "));
  }
  if (lacks_types)
    fail(ErrorCode::invalid_argument, "some ops lack a type; add cases in conformance/cases");
  fmt::print("each op has a case on each of its types\n");
}

/// The simplest first. It goes by a kernel's content, since the size of its file depends on where
/// the sources are.
std::vector<fs::path> sample_of(const std::vector<fs::path>& files) {
  std::set<std::tuple<std::size_t, std::set<Form>, u32, fs::path>> kernels;
  for (const fs::path& file : files) {
    const ir::Kernel kernel = read_kernel(file);
    kernels.emplace(kernel.types.size(), forms_in(kernel), kernel.unit_count(), file);
  }
  std::set<sdk::Opcode> ops;
  std::set<std::string> types;
  std::vector<fs::path> sample;
  for (const auto& [values, forms, units, file] : kernels) {
    const std::size_t before = ops.size() + types.size();
    for (const Form& form : forms) {
      ops.insert(form.code);
      types.insert(type_text(form));
    }
    if (ops.size() + types.size() > before) sample.push_back(file);
  }
  return sample;
}

void print_kernels(const fs::path& folder, bool is_sample) {
  const std::vector<fs::path> all = files_in(folder, ".ir");
  for (const fs::path& file : is_sample ? sample_of(all) : all) fmt::print("{}\n", file.string());
}

}  // namespace
}  // namespace cubist::runner

int main(int argc, char** argv) {
  using namespace cubist;
  try {
    const std::string_view action = argc == 3 ? argv[1] : "";
    if (action == "coverage") {
      runner::check_coverage(argv[2]);
    } else if (action == "all" || action == "sample") {
      runner::print_kernels(argv[2], action == "sample");
    } else {
      fail(ErrorCode::invalid_argument, "usage: suite_kernels coverage|all|sample FOLDER");
    }
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
