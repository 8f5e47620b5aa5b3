// Listens to PyTorch's caching allocator, which divides the driver's allocations into tensors. The allocator reports
// each block that it hands out or takes back to PyTorch's profiler, so the listener puts itself in the way of that
// call.
#pragma once
#include <pthread.h>

#include "imports.h"

namespace inject {

// What the allocator said about one block.
struct TensorReport {
  uint64_t address;
  int64_t bytes;  // negative if the block was freed
  int device;
  uint64_t total_bytes;  // of all the blocks that are now in use on that device
};

class PyTorchListener {
 public:
  // The listener is never destroyed, since the program may free tensors as it exits.
  static PyTorchListener& instance() {
    static PyTorchListener* const listener = new PyTorchListener;
    return *listener;
  }

  // A Sink is called for each report, under the allocator's own lock.
  using Sink = void (*)(const TensorReport&);

  // Starts listening if the program has loaded PyTorch by now.
  void attach(Sink sink) {
    // c10::reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, c10::Device)
    constexpr char kReportSymbol[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
    if (found_) return;
    const auto library = LoadedLibrary::find("libc10_cuda.so");
    if (!library || found_.exchange(true)) return;
    sink_ = sink;
    // A forked child cannot use the GPU, and may have inherited a lock while another thread held it.
    pthread_atfork(nullptr, nullptr, [] { instance().sink_ = nullptr; });
    original_ = reinterpret_cast<decltype(&report)>(library->symbol(kReportSymbol));
    if (original_) library->redirect(kReportSymbol, reinterpret_cast<void*>(&report));
  }

 private:
  // The layout of c10::Device.
  struct Device {
    int8_t type, index;
  };

  static void report(void* block, int64_t bytes, size_t total_bytes, size_t reserved_bytes, Device device) {
    PyTorchListener& self = instance();
    if (self.sink_) self.sink_({reinterpret_cast<uintptr_t>(block), bytes, device.index, total_bytes});
    self.original_(block, bytes, total_bytes, reserved_bytes, device);
  }

  std::atomic<bool> found_ = false;
  Sink sink_ = nullptr;
  decltype(&report) original_ = nullptr;
};

}  // namespace inject
