// Tracks which image each of the program's kernels was loaded from.
#pragma once
#include <array>

#include "inject/image.h"
#include "inject/kernel.h"
#include "memory.h"

namespace rewriter {

// A cubin, a fat binary or PTX that the program has given to the driver.
struct Image {
  Bytes contents() const { return copy ? copy : copy_image(address); }

  const void* address;
  const void* loader;  // the code that called the driver
  Bytes copy;          // null if the program has promised to keep the image
  uint64_t id = 0;     // its number in messages, or zero until it has been sent
};

class Code {
 public:
  // The handle is a CUmodule, or a CUlibrary, which has no context.
  void loaded(void* handle, CUcontext context, Image image) {
    const std::lock_guard hold(lock_);
    origins_[handle] = {std::make_shared<Image>(std::move(image)), context};
  }

  // The driver may use the handle again, and those of its modules and functions.
  void unloaded(void* handle) {
    const std::lock_guard hold(lock_);
    const auto image = origins_[handle].image;
    std::erase_if(origins_, [&](const auto& entry) { return entry.second.image == image; });
    std::fill(captured_.begin(), captured_.end(), 0);
  }

  // Forgets the modules and functions, whose handles end with their context.
  void context_destroyed() {
    const std::lock_guard hold(lock_);
    std::erase_if(origins_, [](const auto& entry) { return entry.second.context != nullptr; });
    std::fill(captured_.begin(), captured_.end(), 0);
  }

  // Notes the library of a CUmodule or a CUfunction of the current context, which the driver cannot be asked for.
  void link(void* handle, CUlibrary library) {
    const CUcontext context = current_context();
    const std::lock_guard hold(lock_);
    origins_[handle] = {origins_[library].image, context};
  }

  void link_function(CUfunction function, CUkernel kernel) {
    CUlibrary library;
    if (DRIVER(cuKernelGetLibrary)(&library, kernel) == CUDA_SUCCESS) link(function, library);
  }

  // A launch may name a CUkernel, but the node that it becomes will name only its CUfunction.
  void kernel_enters_graph(CUfunction handle) {
    const auto kernel = reinterpret_cast<CUkernel>(handle);
    CUmodule module;
    CUfunction function;
    const bool is_function = DRIVER(cuFuncGetModule)(&module, handle) == CUDA_SUCCESS;
    if (!is_function && DRIVER(cuKernelGetFunction)(&function, kernel) == CUDA_SUCCESS) link_function(function, kernel);
  }

  // This spares the driver's calls and the lock in a program that captures the same kernels again for every step. The
  // stream stands for its context. If it is wrongly taken to be known, a node's image is unknown, which is safe.
  void kernel_is_captured(CUfunction handle, CUstream stream) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const uint64_t key = (uint64_t(handle) + uint64_t(stream) * kGoldenRatio) * kGoldenRatio;
    std::atomic<uint64_t>& slot = captured_[key >> (64 - kCapturedBits)];
    if (slot == key) return;
    kernel_enters_graph(handle);
    slot = key;
  }

  // Returns null if the kernel belongs to another context, or was loaded in a way that has not been seen.
  std::shared_ptr<Image> image_of(const EntryPoint& entry, CUcontext context) {
    CUlibrary library = nullptr;
    if (entry.kernel) CHECKED_CALL(cuKernelGetLibrary, &library, entry.kernel);
    const std::lock_guard hold(lock_);
    for (void* const handle : std::initializer_list<void*>{library, entry.handle, entry.module}) {
      const auto found = origins_.find(handle);
      if (found == origins_.end()) continue;
      const Origin& origin = found->second;
      return !origin.context || origin.context == context ? origin.image : nullptr;
    }
    return nullptr;
  }

 private:
  struct Origin {
    std::shared_ptr<Image> image;
    CUcontext context;
  };

  static constexpr int kCapturedBits = 12;

  std::mutex lock_;
  std::unordered_map<void*, Origin> origins_;                         // by CUlibrary, CUmodule or CUfunction
  std::array<std::atomic<uint64_t>, 1 << kCapturedBits> captured_{};  // a cache of the keys that have been seen
};

}  // namespace rewriter
