// Tracks the program's allocations, and the tensors that PyTorch's allocator makes of them.
#pragma once
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "inject/driver.h"
#include "inject/pytorch.h"

namespace rewriter {

using namespace inject;

// Returns the only object of a type. It is never destroyed, since the program may call the driver as it exits.
template <class T>
T& the() {
  static T* const instance = new T;
  return *instance;
}

// Returns null if the thread has none.
inline CUcontext current_context() {
  CUcontext context;
  CHECKED_CALL(cuCtxGetCurrent, &context);
  return context;
}

struct Allocation {
  CUdeviceptr address;
  uint64_t bytes;
  CUcontext context;
};

// The memory from cuMemAlloc and its kin. No other address leads to it, which need not hold for mapped memory.
class Allocations {
 public:
  void add(CUdeviceptr address, uint64_t bytes) {
    const CUcontext context = current_context();
    const std::lock_guard hold(lock_);
    // A CUDA graph may have freed what was here before.
    if (const auto below = at(address); below != all_.end()) all_.erase(below);
    all_.erase(all_.lower_bound(address), all_.lower_bound(address + bytes));
    all_[address] = {address, bytes, context};
  }

  void remove(CUdeviceptr address) {
    const std::lock_guard hold(lock_);
    all_.erase(address);
  }

  void clear() {
    const std::lock_guard hold(lock_);
    all_.clear();
  }

  // Returns the allocation of a context that holds an address.
  std::optional<Allocation> find(CUdeviceptr address, CUcontext context) {
    const std::lock_guard hold(lock_);
    const auto found = at(address);
    return found != all_.end() && found->second.context == context ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::map<CUdeviceptr, Allocation>::iterator at(CUdeviceptr address) {
    const auto next = all_.upper_bound(address);
    if (next == all_.begin()) return all_.end();
    const auto found = std::prev(next);
    return address - found->first < found->second.bytes ? found : all_.end();
  }

  std::mutex lock_;
  std::map<CUdeviceptr, Allocation> all_;
};

// Returns whether CUDA knows an address, as memory of any kind on the host or on any device.
inline bool is_cuda_memory(uint64_t address) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* result = &type;
  // A number that is no address gets the type zero.
  return DRIVER(cuPointerGetAttributes)(1, &attribute, &result, address) == CUDA_SUCCESS && type != 0;
}

// A time is the number of reports that PyTorch's allocator has made so far.
struct Tensor {
  CUdeviceptr address;
  uint64_t bytes;
  int device;
  uint64_t allocated;
  uint64_t freed = 0;  // zero while it lives
};

class Tensors {
 public:
  static void listen() {
    PyTorchListener::instance().attach([](const TensorReport& report) { the<Tensors>().track(report); });
  }

  uint64_t now() const { return now_; }

  // From this call until the matching end_history, tensors that are freed are remembered. Returns the time.
  uint64_t begin_history() {
    const std::lock_guard hold(lock_);
    histories_++;
    return now_;
  }

  // Returns the tensors that have been alive at any time since start, or none if any has been missed.
  std::vector<Tensor> end_history(uint64_t start) {
    const std::lock_guard hold(lock_);
    std::vector<Tensor> tensors;
    for (const auto& [_, tensor] : live_) tensors.push_back(tensor);
    for (const Tensor& tensor : freed_) {
      if (tensor.freed > start) tensors.push_back(tensor);
    }
    histories_--;
    if (histories_ == 0) freed_.clear();
    if (missed_) tensors.clear();
    return tensors;
  }

 private:
  void track(const TensorReport& report) {
    const std::lock_guard hold(lock_);
    // The totals differ if a block was ever handed out or taken back without a report.
    total_bytes_[report.device] += report.bytes;
    if (total_bytes_[report.device] != report.total_bytes) missed_ = true;

    now_++;
    if (report.bytes > 0) {
      live_[report.address] = {report.address, uint64_t(report.bytes), report.device, now_};
    } else if (const auto entry = live_.extract(report.address); entry && histories_ > 0) {
      entry.mapped().freed = now_;
      freed_.push_back(entry.mapped());
    }
  }

  std::mutex lock_;
  std::atomic<uint64_t> now_ = 0;
  std::unordered_map<CUdeviceptr, Tensor> live_;
  std::vector<Tensor> freed_;
  int histories_ = 0;
  std::map<int, uint64_t> total_bytes_;  // by device
  bool missed_ = false;
};

}  // namespace rewriter
