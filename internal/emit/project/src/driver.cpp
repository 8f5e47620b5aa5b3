#include "driver.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace emitted_impl {

void throw_driver_error(CUresult result, const char* call) {
  const char* name = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "unknown error";
  const std::string function(call, std::strcspn(call, "("));
  throw Error(EMITTED_CUDA_ERROR, function + ": " + name + " (" + std::to_string(result) + ")");
}

ContextGuard::ContextGuard(CUcontext context) {
  CUcontext current = nullptr;
  CU(cuCtxGetCurrent(&current));
  if (current == context) return;
  CU(cuCtxPushCurrent(context));
  pushed_ = true;
}

ContextGuard::~ContextGuard() {
  if (pushed_) cuCtxPopCurrent(nullptr);
}

Scope::Scope(int ordinal) : ordinal_(ordinal) {
  CU(cuInit(0));
  CU(cuDeviceGet(&device_, ordinal));
  CU(cuCtxGetCurrent(&context_));
  if (context_) {
    CUdevice current = 0;
    CU(cuCtxGetDevice(&current));
    if (current == device_) return;
  }
  CU(cuDevicePrimaryCtxRetain(&context_, device_));
  retained_ = true;
}

// Failures are ignored: after a kernel has faulted every call fails, and host memory must still be freed.
Scope::~Scope() {
  const bool pushed = cuCtxPushCurrent(context_) == CUDA_SUCCESS;
  cuCtxSynchronize();
  while (!cleanups_.empty()) {
    cleanups_.back()();
    cleanups_.pop_back();
  }
  if (pushed) cuCtxPopCurrent(nullptr);
  if (retained_) cuDevicePrimaryCtxRelease(device_);
}

int Scope::attribute(CUdevice_attribute which) const {
  int value = 0;
  CU(cuDeviceGetAttribute(&value, which, device_));
  return value;
}

int Scope::sms() const {
#if CUDA_VERSION >= 12040
  CUdevResource resource{};
  if (cuCtxGetDevResource(context_, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS) return resource.sm.smCount;
#endif
  return attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

const Plan& Scope::choose(Plans plans) const {
  const int arch = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  std::string planned;
  for (const Plan* plan : plans) {
    if (plan->arch == arch) return *plan;
    planned += (planned.empty() ? "sm_" : ", sm_") + std::to_string(plan->arch);
  }
  throw Error(EMITTED_UNSUPPORTED, "the plan is for " + planned + " and this GPU is sm_" + std::to_string(arch) +
                                       "; emit it again for this GPU");
}

CUdeviceptr Scope::device_memory(size_t bytes) {
  CUdeviceptr memory = 0;
  CU(cuMemAlloc(&memory, std::max<size_t>(bytes, 1)));
  defer([memory] { cuMemFree(memory); });
  return memory;
}

void* Scope::pinned_memory(size_t bytes) {
  void* memory = nullptr;
  CU(cuMemHostAlloc(&memory, std::max<size_t>(bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP));
  defer([memory] { cuMemFreeHost(memory); });
  return std::memset(memory, 0, bytes);
}

void* Scope::pageable_memory(size_t bytes) {
  void* memory = std::calloc(std::max<size_t>(bytes, 1), 1);
  if (!memory) throw std::bad_alloc();
  defer([memory] { std::free(memory); });
  return memory;
}

CUstream Scope::stream(bool high_priority, CUstream_flags flags) {
  int priority = 0;
  if (high_priority) CU(cuCtxGetStreamPriorityRange(nullptr, &priority));
  CUstream stream = nullptr;
  CU(cuStreamCreateWithPriority(&stream, flags, priority));
  defer([stream] { cuStreamDestroy(stream); });
  return stream;
}

CUevent Scope::event() {
  CUevent event = nullptr;
  CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  defer([event] { cuEventDestroy(event); });
  return event;
}

CUmodule Scope::module(const void* image) {
  CUmodule module = nullptr;
  CU(cuModuleLoadData(&module, image));
  defer([module] { cuModuleUnload(module); });
  return module;
}

CUarray Scope::array_of(const Texture& t, CUdeviceptr memory) {
  CUarray& array = arrays_[memory];
  if (array) return array;
  // Kernels fill the array through a surface.
  const CUDA_ARRAY3D_DESCRIPTOR shape{
      t.width, t.height, t.depth, CUarray_format(t.format), t.channels, t.array_flags | CUDA_ARRAY3D_SURFACE_LDST};
  CU(cuArray3DCreate(&array, &shape));
  defer([array] { cuArrayDestroy(array); });
  return array;
}

uint64_t Scope::texture(const Texture& t, CUdeviceptr memory) {
  CUDA_RESOURCE_DESC resource;
  std::memset(&resource, 0, sizeof resource);
  if (t.kind == Texture::linear) {
    resource.resType = CU_RESOURCE_TYPE_LINEAR;
    resource.res.linear = {memory, CUarray_format(t.format), t.channels, t.bytes};
  } else if (t.kind == Texture::pitched) {
    resource.resType = CU_RESOURCE_TYPE_PITCH2D;
    resource.res.pitch2D = {memory, CUarray_format(t.format), t.channels, t.width, t.height, t.pitch};
  } else {
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = array_of(t, memory);
  }

  if (t.kind == Texture::surface) {
    CUsurfObject surface = 0;
    CU(cuSurfObjectCreate(&surface, &resource));
    defer([surface] { cuSurfObjectDestroy(surface); });
    return surface;
  }
  CUDA_TEXTURE_DESC sampler{};
  std::memcpy(&sampler, t.sampler, sizeof t.sampler);
  CUtexObject object = 0;
  CU(cuTexObjectCreate(&object, &resource, &sampler, nullptr));
  defer([object] { cuTexObjectDestroy(object); });
  return object;
}

void zero_from_host(CUdeviceptr address, size_t bytes) {
  constexpr size_t kMaxPiece = 4 << 20;
  const std::vector<char> zeros(std::min(bytes, kMaxPiece));
  for (size_t at = 0; at < bytes; at += zeros.size()) {
    CU(cuMemcpyHtoD(address + at, zeros.data(), std::min(zeros.size(), bytes - at)));
  }
}

void copy_through_host(CUdeviceptr dst, CUdeviceptr src, size_t bytes) {
  std::vector<char> data(bytes);
  CU(cuMemcpyDtoH(data.data(), src, bytes));
  CU(cuMemcpyHtoD(dst, data.data(), bytes));
}

CUdeviceptr find_variable(CUmodule module, const char* name) {
  CUdeviceptr address = 0;
  CU(cuModuleGetGlobal(&address, nullptr, module, name));
  return address;
}

CUfunction find_kernel(CUmodule module, const char* symbol, int shared) {
  // A block has this much static and dynamic shared memory together, unless the kernel opts in to more.
  constexpr int kMaxSharedWithoutOptIn = 48 << 10;
  CUfunction function = nullptr;
  CU(cuModuleGetFunction(&function, module, symbol));
  int static_shared = 0;
  CU(cuFuncGetAttribute(&static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
  if (static_shared + shared > kMaxSharedWithoutOptIn) {
    CU(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
  }
  return function;
}

}  // namespace emitted_impl
