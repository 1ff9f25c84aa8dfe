#include "commands.hpp"
#include "isolation.hpp"
#include "runtime/config/words.hpp"
#include "runtime/plugins/selection.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace cubist::cli {
namespace {

using namespace runtime;

struct Survey {
  std::vector<ListedDevice> devices;
  std::vector<Rejection> rejected;
  std::optional<Selection> selection;
};

using Json = nlohmann::ordered_json;

Json shapes_of(const Capabilities& limits) {
  const auto name = [](ElementType type) { return sdk::info(static_cast<sdk::Scalar>(type)).name; };
  Json shapes = Json::array();
  for (const MatrixShape& shape : limits.matrix_shapes) {
    shapes.push_back({{"a", name(shape.a)},
                      {"b", name(shape.b)},
                      {"accumulator", name(shape.accumulator)},
                      {"rows", shape.rows},
                      {"columns", shape.columns},
                      {"depth", shape.depth},
                      {"is_group", shape.is_group},
                      {"is_opaque", shape.is_opaque}});
  }
  return shapes;
}

void print_json(const Survey& survey) {
  Json all{{"selected", nullptr},
           {"reason", nullptr},
           {"devices", Json::array()},
           {"rejected", Json::array()}};
  if (survey.selection) {
    all["selected"] = survey.selection->device.info.id;
    all["reason"] = survey.selection->reason;
  }
  for (const auto& [device, flags, compiler] : survey.devices) {
    const Capabilities& limits = device.capabilities;
    all["devices"].push_back(
        {{"id", device.id},
         {"plugin", device.plugin},
         {"index", device.index},
         {"name", device.name},
         {"type", to_string(device.type)},
         {"integrated", device.is_integrated},
         {"emulated", (flags & CUBIST_DEVICE_EMULATED) != 0},
         {"has_driver", (flags & CUBIST_DEVICE_NO_DRIVER) == 0},
         {"driver", device.driver},
         {"quirks", device.quirks},
         {"slow_mode", device.slow_mode.empty() ? Json() : Json(device.slow_mode)},
         {"target", device.target},
         {"compute_units", device.compute_units},
         {"memory_bytes", device.memory_bytes},
         {"max_allocation_bytes", device.max_allocation_bytes},
         {"plane_dim", limits.plane_dim},
         {"max_cube_dim", limits.max_cube_dim},
         {"max_shared_bytes", limits.max_shared_bytes},
         {"max_registers", limits.max_registers},
         {"features", ir::names_of_features(limits.features)},
         {"keeps_f32_subnormals", limits.keeps_f32_subnormals},
         {"keeps_f64_subnormals", limits.keeps_f64_subnormals},
         {"matrix_shapes", shapes_of(limits)}});
  }
  for (const auto& [path, reason] : survey.rejected) {
    all["rejected"].push_back({{"path", path}, {"reason", reason}});
  }
  fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const Survey& survey) {
  using Row = std::array<std::string, 8>;
  std::vector<Row> rows{{"ID", "TYPE", "NAME", "TARGET", "CORES", "PLANE", "MEMORY", "DRIVER"}};
  for (const auto& [device, flags, compiler] : survey.devices) {
    const std::string type =
        fmt::format("{}{}", device.is_integrated ? "integrated " : "", to_string(device.type));
    rows.push_back({device.id, type, device.name, device.target,
                    fmt::to_string(device.compute_units),
                    fmt::to_string(device.capabilities.plane_dim), size_text(device.memory_bytes),
                    device.driver});
  }
  for (const Row& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      const auto length = [&](const Row& other) { return other[column].size(); };
      fmt::print("{:{}}  ", row[column], length(std::ranges::max(rows, {}, length)));
    }
    fmt::print("{}\n", row.back());
  }
  if (survey.selection) {
    fmt::print("\nSelected {}: {}.\n", survey.selection->device.info.id, survey.selection->reason);
  }
  for (const auto& [device, flags, compiler] : survey.devices) {
    if (!device.slow_mode.empty()) fmt::print("Slow mode on {}: {}\n", device.id, device.slow_mode);
    if (device.quirks.empty()) continue;
    fmt::print("Quirks of {}: {}\n", device.id, fmt::join(device.quirks, ", "));
  }
  for (const auto& [path, reason] : survey.rejected) fmt::print("Rejected {}: {}\n", path, reason);
}

}  // namespace

void devices(Settings settings, bool as_json, double timeout_seconds) {
  Registry registry(std::move(settings), [=](const auto& file, const auto& list) {
    return list_in_child(file, list, timeout_seconds);
  });
  Survey survey{.rejected = registry.passed_over()};
  for (const std::string& plugin : registry.plugin_names()) {
    std::ranges::copy(registry.devices_of(plugin), std::back_inserter(survey.devices));
    std::ranges::copy(registry.rejections_of(plugin), std::back_inserter(survey.rejected));
  }
  std::exception_ptr failure;
  try {
    survey.selection = select_device(registry);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  as_json ? print_json(survey) : print_table(survey);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cubist::cli
