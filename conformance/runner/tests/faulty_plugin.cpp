// The cpu plugin, with the fault that the environment variable FAULT names.
#include <cubist/abi/plugin.h>

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

cubist_plugin sound, faulty;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("FAULT");
  return fault != nullptr && name == fault;
}

void crash() {
  std::puts("last words <&\x01\xff");
  std::raise(SIGSEGV);
}

cubist_status list_devices(cubist_settings settings, const cubist_device_sink* devices,
                           const cubist_sink* error) {
  if (has_fault("crash_at_start")) crash();
  const auto add = [](void* context, const cubist_device_info* device) {
    cubist_target target = *device->target;
    if (has_fault("no_features")) target.features = 0;
    cubist_device_info changed = *device;
    changed.target = &target;
    if (const char* name = std::getenv("FAULTY_NAME")) changed.name = changed.driver = name;
    const auto* host = static_cast<const cubist_device_sink*>(context);
    host->add(host->context, &changed);
  };
  const cubist_device_sink sink{sizeof sink, const_cast<cubist_device_sink*>(devices), add};
  return sound.list_devices(settings, &sink, error);
}

cubist_status copy(cubist_queue* queue, cubist_memory* to, uint64_t to_offset, cubist_memory* from,
                   uint64_t from_offset, uint64_t bytes, const cubist_sink* error) {
  if (has_fault("crash")) crash();
  if (has_fault("crash_at_exit")) std::atexit(crash);
  if (has_fault("quit")) std::_Exit(0);
  while (has_fault("hang")) pause();
  if (has_fault("short_copy") && bytes > 1) --bytes;
  return sound.copy(queue, to, to_offset, from, from_offset, bytes, error);
}

}  // namespace

const cubist_plugin* cubist_plugin_entry(const cubist_host* host) {
  void* entry = dlsym(dlopen(SOUND_PLUGIN, RTLD_NOW | RTLD_LOCAL), "cubist_plugin_entry");
  faulty = sound = *reinterpret_cast<decltype(&cubist_plugin_entry)>(entry)(host);
  faulty.list_devices = list_devices;
  faulty.copy = copy;
  return &faulty;
}
