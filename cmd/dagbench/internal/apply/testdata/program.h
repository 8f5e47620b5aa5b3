// What program.cpp's graphs are made of. It uses only the driver's API, so it runs on a GPU and on the stand-in.
#pragma once
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "inject/image.h"
#include "kernels.h"
#include "libraries.h"

extern "C" bool use_block(void* block, int64_t bytes, bool silent);

inline void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "%s failed with error %d\n", call, result);
  exit(1);
}
#define CHECK(call) check(call, #call)

// Finds a function as the CUDA runtime does.
template <class Function>
Function* look_up(const char* name, int version, cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT) {
  void* function;
  CHECK(cuGetProcAddress(name, &function, version, flags, nullptr));
  return reinterpret_cast<Function*>(function);
}

// The kernels of kernels.cu, from one image.
struct Code {
  CUfunction operator[](const std::string& name) {
    CUfunction& function = functions[name];
    if (!function && module) CHECK(cuModuleGetFunction(&function, module, name.c_str()));
    if (!function) CHECK(cuLibraryGetKernel(reinterpret_cast<CUkernel*>(&function), library, name.c_str()));
    return function;
  }

  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  std::map<std::string, CUfunction> functions;
};

// An Array is some unsigned numbers on the device.
struct Array {
  unsigned* data;
  int size;

  CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(data); }
  size_t bytes() const { return size * sizeof *data; }
  Array part(int from, int count) const { return {data + from, count}; }
};

inline Array allocate(int size) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, size * sizeof(unsigned)));
  return {reinterpret_cast<unsigned*>(address), size};
}

// A Pool divides an allocation as PyTorch's allocator does, and tells that allocator's stand-in unless it is silent.
class Pool {
 public:
  Pool(int size, bool silent) : segment(allocate(size)), silent_(silent) {}

  // Returns the first place that is free.
  Array take(int size) {
    unsigned* start = segment.data;
    for (const auto& [data, taken] : taken_) {
      if (data - start >= size) break;
      start = data + taken;
    }
    if (start + size > segment.data + segment.size) abort();
    taken_[start] = size;
    if (!silent_) use_block(start, size * sizeof *start, false);
    return {start, size};
  }

  void give_back(Array tensor) {
    taken_.erase(tensor.data);
    if (!silent_) use_block(tensor.data, -int64_t(tensor.bytes()), false);
  }

  const Array segment;

 private:
  const bool silent_;
  std::map<unsigned*, int> taken_;
};

// One thread's use of the GPU.
struct Session {
  explicit Session(const std::string& folder) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&side_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), 4096));
    CHECK(cuMemAllocHost(reinterpret_cast<void**>(&results), 1 << 20));

    const auto image = [&](const char* name) { return inject::read_image_file((folder + "/" + name).c_str()); };
    CHECK(cuModuleLoadData(&proved.module, image("proved.cubin")->data()));
    CHECK(cuModuleLoadData(&opaque.module, image("bare.cubin")->data()));
    CHECK(cuLibraryLoadData(&fat.library, image("kernels.fatbin")->data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    vendor.module = load_as_library(image("bare.cubin")->data());
  }

  template <class... Arguments>
  void launch_on(CUstream on, CUfunction kernel, int threads, Arguments... arguments) {
    static const auto launch_kernel = look_up<decltype(cuLaunchKernel)>("cuLaunchKernel", 4000);
    void* parameters[] = {&arguments...};
    CHECK(launch_kernel(kernel, (threads + 31) / 32, 1, 1, std::min(threads, 32), 1, 1, 0, on, parameters, nullptr));
  }

  template <class... Arguments>
  void launch(CUfunction kernel, int threads, Arguments... arguments) {
    launch_on(stream, kernel, threads, arguments...);
  }

  // Mixes two arrays into a third, as one of PyTorch's calls of a library: multiply or convolve.
  void call(decltype(multiply) operation, Array a, Array b, Array c) {
    const Launcher launcher = [&](auto... arrays) { launch(vendor["mix"], c.size, arrays..., c.size); };
    operation(&launcher, a.data, b.data, c.data);
  }

  void order(CUstream first, CUstream second) {
    CHECK(cuEventRecord(event, first));
    CHECK(cuStreamWaitEvent(second, event, 0));
  }

  template <class Issue>
  CUgraph capture(Issue issue, CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture(stream, mode));
    issue();
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
  }

  template <class T>
  void upload(Array to, T value) {
    CHECK(cuMemcpyHtoDAsync(to.address(), &value, sizeof value, stream));
  }

  // Waits for the stream, and adds the arrays' contents to the hash.
  void read(const std::vector<Array>& arrays) {
    unsigned* end = results;
    for (const Array& array : arrays) {
      CHECK(cuMemcpyDtoHAsync(end, array.address(), array.bytes(), stream));
      end += array.size;
    }
    CHECK(cuStreamSynchronize(stream));
    for (const unsigned* value = results; value < end; value++) hash = (hash ^ *value) * 1099511628211u;
  }

  void read(Array array) { read(std::vector{array}); }

  // The first two have PTX: in a cubin, as Triton's kernels do, and in a fat binary. vendor counts as cuBLAS's.
  Code proved, fat, vendor, opaque;
  CUstream stream, side_stream;
  CUevent event;
  unsigned *pinned, *results;
  uint64_t hash = 0;
};

inline CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec executable;
  CHECK(
      look_up<decltype(cuGraphInstantiateWithFlags)>("cuGraphInstantiateWithFlags", 11040)(&executable, graph, flags));
  return executable;
}
