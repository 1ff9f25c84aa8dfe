// A library for in_place.py: a kernel on another library's tensor, of any strides and float type.
#include <cubist/cubist.hpp>
#include <cubist/dlpack.hpp>

#include <map>

using namespace cubist;

namespace {

template <class T>
void softsign(Tensor<T> tensor) {
  const View<T, 1> all = tensor.linear();
  const F32 x(all.read(absolute_pos()));
  all.write(absolute_pos(), cast<T>(x / (1 + abs(x))));
}

/// They are kept, since the last copy of an adopted queue waits for its work.
Queue queue_for(DLDevice place, void* stream) {
  static auto* const queues = new std::map<std::pair<int, void*>, Queue>;
  if (place.device_type != kDLCUDA) return Device::open("cpu:0").queue();
  const std::pair key(place.device_id, stream);
  if (!queues->contains(key)) {
    queues->emplace(key,
                    Device::open("cuda:" + std::to_string(place.device_id)).adopt_queue(stream));
  }
  return queues->at(key);
}

}  // namespace

/// Takes the tensor over. Gives null, or an error's text.
extern "C" const char* softsign_in_place(DLManagedTensor* given, void* stream) try {
  const Queue queue = queue_for(given->dl_tensor.device, stream);
  {
    const AnyTensorBuffer tensor = from_dlpack(queue.device(), given);
    queue.launch<softsign<AnyFloat<0>>>(units(tensor.size()), tensor);
  }
  // On a GPU, the stream orders the caller's later work.
  if (queue.device().info().type == DeviceType::cpu) queue.wait();
  return nullptr;
} catch (const std::exception& error) {
  thread_local std::string text;
  return (text = error.what()).c_str();
}
