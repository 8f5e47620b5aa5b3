// Error handling and resource ownership for the CUDA driver API. An error is an exception until it reaches api.cpp,
// which returns its code.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "plan.h"

static_assert(CUDA_VERSION >= 12030, "this project needs CUDA 12.3 or later");

namespace emitted_impl {

struct Error : std::runtime_error {
  Error(emitted_result result, const std::string& message) : std::runtime_error(message), result(result) {}
  emitted_result result;
};

[[noreturn]] void throw_driver_error(CUresult result, const char* call);

// Makes a driver call, and throws an Error if it fails.
#define CU(call)                                                                       \
  do {                                                                                 \
    const CUresult cu_result = (call);                                                 \
    if (cu_result != CUDA_SUCCESS) emitted_impl::throw_driver_error(cu_result, #call); \
  } while (false)

// Makes a context current until the guard is destroyed.
class ContextGuard {
 public:
  explicit ContextGuard(CUcontext context);
  ContextGuard(const ContextGuard&) = delete;
  ~ContextGuard();

 private:
  bool pushed_ = false;
};

// Owns resources in one context. Its destructor waits for the context's work, and then frees them, newest first.
class Scope {
 public:
  // Uses the current context if it is on that GPU, and otherwise the GPU's primary context.
  explicit Scope(int ordinal);
  Scope(const Scope&) = delete;
  ~Scope();

  int ordinal() const { return ordinal_; }
  CUcontext context() const { return context_; }
  int attribute(CUdevice_attribute which) const;
  // Returns the number of SMs that the context may use, which can be fewer than the GPU has.
  int sms() const;
  // Returns the plan for the GPU's architecture, or throws if there is none.
  const Plan& choose(Plans plans) const;

  // Adds a function for the destructor to call.
  void defer(std::function<void()> cleanup) { cleanups_.push_back(std::move(cleanup)); }

  // These create resources that the scope owns. Host memory is zeroed, and kernels can access pinned memory at its
  // host address.
  CUdeviceptr device_memory(size_t bytes);
  void* pinned_memory(size_t bytes);
  void* pageable_memory(size_t bytes);
  CUstream stream(bool high_priority, CUstream_flags flags = CU_STREAM_NON_BLOCKING);
  CUevent event();
  CUmodule module(const void* image);
  // Returns the handle of a texture or surface object, given the address of its location.
  uint64_t texture(const Texture& texture, CUdeviceptr memory);

 private:
  CUarray array_of(const Texture& texture, CUdeviceptr memory);

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  bool retained_ = false;
  std::vector<std::function<void()>> cleanups_;
  std::map<CUdeviceptr, CUarray> arrays_;
};

// These are cuMemsetD8 and cuMemcpyDtoD by way of the host, for use while an instance is created. The driver's own
// would run kernels on the default stream. Once a context has run kernels on two streams, each node of every CUDA graph
// in it takes 0.18 us longer on an H100.
void zero_from_host(CUdeviceptr address, size_t bytes);
void copy_through_host(CUdeviceptr dst, CUdeviceptr src, size_t bytes);

// Returns the address of a module's __device__ or __constant__ variable.
CUdeviceptr find_variable(CUmodule module, const char* name);

// Returns a module's kernel, and allows it that many bytes of dynamic shared memory per block.
CUfunction find_kernel(CUmodule module, const char* symbol, int shared);

inline CUdeviceptr address_of(const volatile void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

inline uint64_t ceil_div(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

}  // namespace emitted_impl
