// The public Event, Queue and Graph.
#include <cubist/runtime/queue.hpp>

#include "ir/fail.hpp"
#include "runtime/queues/graph.hpp"

namespace cubist {

using runtime::OpenDevice;
using runtime::Scope;
using runtime::Waiting;

namespace {

/// It goes back to the device with its last holder.
std::shared_ptr<runtime::Queue> held(const std::shared_ptr<OpenDevice>& device,
                                     runtime::Queue& queue) {
  const auto give_back = [device](runtime::Queue* done) {
    if (runtime::has_forked_with_drivers) return;
    device->collect_times();  // while its stream is still there
    device->queues().give_back(*done);
  };
  return {&queue, give_back};
}

/// It covers what others have added to the queue's stream.
u64 last_ticket(OpenDevice& device, runtime::Queue& queue) {
  if (device.queues().has_streams()) device.queues().note_native_work(queue, {});
  return queue.last_ticket();
}

}  // namespace

void Event::wait() const {
  if (!work_) return;
  work_->device->require_own();
  work_->device->wait(work_->mark, work_->waiting);
}

bool Event::is_done() const {
  if (!work_) return true;
  work_->device->require_own();
  return work_->mark.queue->has_finished(work_->mark.ticket);
}

Queue Device::queue() const { return {*this, {device_, &device_->queues().first()}}; }

Queue Device::new_queue() const {
  device_->require_own();
  return {*this, held(device_, device_->queues().take())};
}

Queue Device::adopt_queue(void* stream) const {
  device_->require_own();
  return {*this, held(device_, device_->queues().adopt(stream))};
}

void Queue::run(detail::Action<> work) const {
  runtime::Destination destination = Scope::of(*device_.device_);
  destination.queue = queue_.get();
  const Scope scope(*device_.device_, destination);
  work();
}

Event Queue::event() const {
  Scope::queue_for(*device_.device_, "making an event");
  const runtime::Mark mark{queue_.get(), last_ticket(*device_.device_, *queue_)};
  return Event(std::make_shared<runtime::Awaited>(device_.device_, mark, Waiting::for_work));
}

void Queue::follow(const Event& event) const {
  Scope::queue_for(*device_.device_, "following an event");
  if (!event.work_ || event.work_->device != device_.device_) return event.wait();
  device_.device_->queues().follow(*queue_, event.work_->mark);
}

void Queue::wait() const {
  Scope::queue_for(*device_.device_, "waiting");
  device_.device_->wait({queue_.get(), last_ticket(*device_.device_, *queue_)}, Waiting::for_work);
}

void* Queue::native_handle(const std::string& type) const {
  OpenDevice& device = *device_.device_;
  device.require_own();
  const auto find = device.plugin().interop().handle;
  if (!find) {
    fail(ErrorCode::unsupported, "{} has no {}, nor any other native handle", device.info.id, type);
  }
  void* handle = nullptr;
  device.loss().check(
      fmt::format("asking {} for its {}", device.info.id, type), [&](const cubist_sink* error) {
        return find(device.handle(), queue_->handle(), type.c_str(), &handle, error);
      });
  return handle;
}

void Queue::run_native(const std::vector<AnyBuffer>& buffers, detail::Action<> work) const {
  OpenDevice& device = *device_.device_;
  Scope::queue_for(device, "running native work");
  std::vector<runtime::Use> uses;
  std::vector<runtime::Touch> touches;
  for (const AnyBuffer& buffer : buffers) {
    if (buffer.empty()) continue;
    if (buffer.device() != device_) {
      fail(ErrorCode::invalid_argument, "run_native on {}: a buffer is on {}; use copy_from",
           device.info.id, buffer.device().info().id);
    }
    uses.push_back(runtime::use_of(buffer.bytes(), true));
    touches.push_back(runtime::reading(buffer.bytes()));
    touches.back().is_written = true;
  }
  device.queues().prepare(*queue_, uses);
  const runtime::Mark mark{queue_.get(), queue_->last_ticket()};
  if (device.failures().is_watching()) device.failures().note(touches, mark);
  runtime::Destination destination = Scope::of(device);
  destination.is_native = true;
  const Scope scope(device, destination);
  if (!device.queues().has_streams()) {
    device.wait(mark, Waiting::for_own_work);
    return work();
  }
  try {
    work();
  } catch (...) {
    device.queues().note_native_work(*queue_, uses);  // it may have queued some
    throw;
  }
  device.queues().note_native_work(*queue_, uses);
}

Graph Device::record(detail::Action<> work) const {
  if (Scope::of(*device_).precompiler != nullptr) {
    fail(ErrorCode::invalid_argument,
         "recording on {}: launches are only being compiled; record after compile() has returned",
         info().id);
  }
  return Graph(std::make_shared<runtime::RecordedGraph>(device_, work));
}

void Graph::launch() const {
  if (!graph_) return;
  const runtime::Destination destination = Scope::of(*graph_->device());
  if (destination.precompiler == nullptr) graph_->launch(destination);
}

}  // namespace cubist
