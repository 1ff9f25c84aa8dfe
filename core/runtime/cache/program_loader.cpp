#include "runtime/cache/program_loader.hpp"

#include "ir/text.hpp"
#include "runtime/open_device.hpp"
#include "runtime/os/shared_library.hpp"
#include "runtime/profile/dump.hpp"

#include <fmt/ranges.h>

namespace cubist::runtime {
namespace {

/// Empty if a file cannot be read.
std::string identity_of(const OpenDevice& device, const Mask& mask) {
  const std::string core = digest_of_file(own_library()),
                    plugin = digest_of_file(device.plugin().file);
  if (core.empty() || plugin.empty()) return "";
  cubist_target target = device.compiler().target();
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", core, plugin, device.info.name,
                                 device.info.driver, target.name, target.details,
                                 fmt::join(device.plugin().setting_texts(), "\n"), mask.is_all);
  for (const sdk::Opcode code : mask.ops) text.append(" ").append(sdk::info(code).name);
  static_assert(std::has_unique_object_representations_v<cubist_matrix_shape>);
  text.append(reinterpret_cast<const char*>(target.matrix_shapes),
              target.matrix_shape_count * sizeof(cubist_matrix_shape));
  return digest_of(fmt::format("{}\n{} {} {} {} {} {} {} {}", text, target.plane_dim,
                               target.features, target.max_cube_dim, target.max_shared_bytes,
                               target.max_local_bytes, target.flags, target.f32_gaps,
                               target.f64_gaps));
}

}  // namespace

Loader::Loader(OpenDevice& device, const Settings& settings)
    : device_(device), binaries_(device.plugin().binaries()), dump_folder_(settings.dump) {
  if (device.disk_cache() != nullptr && !dump_folder_ && !device.is_checker()) {
    identity_ = identity_of(device, settings.mask);
  }
}

struct Loader::Program {
  Program(Loader& owner, std::string key) : loader(owner), digest(std::move(key)) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ~Program() {
    if (has_forked_with_drivers) return;
    {
      const std::scoped_lock lock(loader.mutex_);
      const auto own = loader.programs_.find(digest);
      if (own != loader.programs_.end() && own->second.expired()) loader.programs_.erase(own);
    }
    if (handle == nullptr) return;
    OpenDevice& device = loader.device_;
    device.retire([&device, done = handle] { device.calls().unload(device.handle(), done); });
  }

  Loader& loader;
  const std::string digest;
  std::mutex building;
  cubist_program* handle = nullptr;
};

std::shared_ptr<cubist_program> Loader::load(ir::Kernel kernel, const std::string& digest) {
  std::shared_ptr<Program> program;
  {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<Program>& known = programs_[digest];
    program = known.lock();
    if (!program) known = program = std::make_shared<Program>(*this, digest);
  }
  const std::scoped_lock lock(program->building);
  if (program->handle == nullptr) build(*program, std::move(kernel));
  return {program, program->handle};
}

void Loader::build(Program& program, ir::Kernel kernel) {
  device_.loss().require_alive();
  const double start = Profile::now();
  CacheEntry entry{.kind = "kernel", .name = kernel.name, .device = device_.info.name};
  const auto note = [&](std::string_view category) {
    trace::note(trace::Topic::cache,
                fmt::format("{} {} on {}", category, entry.name, device_.info.id));
    if (Profile* profile = Profile::find()) profile->add_on_host(entry.name, category, start);
  };
  if (!identity_.empty()) {
    entry.key = digest_of(identity_ + program.digest);
    const std::optional<CacheEntry> found = device_.disk_cache()->find(entry.key);
    program.handle = found ? load_cached(*found) : nullptr;
    if (program.handle != nullptr) {
      ++cached_;
      return note("load");
    }
  }

  entry.value = compile(kernel);
  cubist_program* loaded = nullptr;
  device_.loss().check(fmt::format("loading {} on {}", entry.name, device_.info.id),
                       [&](const cubist_sink* error) {
                         return device_.calls().load(device_.handle(), entry.value.data(),
                                                     entry.value.size(), &loaded, error);
                       });
  program.handle = loaded;
  ++compiled_;
  if (!identity_.empty()) {
    entry.extra = binary_of(loaded);
    device_.disk_cache()->keep(entry);
  }
  note("compile");
}

cubist_program* Loader::load_cached(const CacheEntry& entry) const {
  const std::string &code = entry.value, &binary = entry.extra;
  cubist_program* program = nullptr;
  Sink message;
  const auto load = [&](const cubist_sink* error) {
    if (!binaries_.load || binary.empty()) {
      return device_.calls().load(device_.handle(), code.data(), code.size(), &program, error);
    }
    return binaries_.load(device_.handle(), code.data(), code.size(), binary.data(), binary.size(),
                          &program, error);
  };
  const cubist_status status = device_.loss().attempt("loading " + entry.name, message, load);
  return status == CUBIST_OK ? program : nullptr;
}

std::string Loader::compile(ir::Kernel& kernel) const {
  const Compiler& compiler = device_.compiler();
  const auto dump = dump_folder_ ? std::optional(Dump(*dump_folder_, kernel)) : std::nullopt;
  compiler.lower(kernel, [&](const ir::Kernel& fused) {
    if (dump) dump->write(compiler.target().name + std::string(".fused"), ir::print(fused));
  });
  if (dump) {
    dump->write(compiler.target().name + std::string(".lowered"), ir::print(kernel));
    dump->write(compiler.target().name + std::string(".code"), compiler.print(kernel));
  }
  return compiler.compile(kernel);
}

std::string Loader::binary_of(cubist_program* program) const {
  Sink binary, message;
  const auto save = [&](const cubist_sink* error) {
    return binaries_.save(device_.handle(), program, binary.get(), error);
  };
  const bool is_saved =
      binaries_.save && device_.loss().attempt("saving a kernel", message, save) == CUBIST_OK;
  return is_saved ? std::move(binary.text) : "";
}

}  // namespace cubist::runtime
