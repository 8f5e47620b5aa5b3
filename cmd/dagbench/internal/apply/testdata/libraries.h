// The stand-ins for cuBLAS and cuDNN, and for PyTorch's use of them.
#pragma once
#include <cuda.h>

#include <cstdint>
#include <functional>

// A library's handle is the function that launches its kernel, which computes c from a and b.
using Launcher = std::function<void(const unsigned* a, const unsigned* b, unsigned* c)>;

// This is what cuDNN calls a variant pack, and these are its attributes and their types.
struct Tensors {
  int64_t ids[3];
  unsigned* addresses[3];
};
constexpr int kUniqueIds = 1000, kDataPointers = 1001, kWorkspace = 1003;
constexpr int kInt64 = 3, kVoidPointer = 6;

extern "C" {
CUmodule load_as_library(const void* image);
int cublasSgemm_v2(const Launcher* handle, int, int, int, int, int, const float*, const unsigned* a, int,
                   const unsigned* b, int, const float*, unsigned* c, int);
int cudnnBackendSetAttribute(Tensors* tensors, int name, int type, int64_t count, const void* from);
int cudnnBackendExecute(const Launcher* handle, void*, const Tensors* tensors);

void multiply(const Launcher* launcher, unsigned* a, unsigned* b, unsigned* c);
void convolve(const Launcher* launcher, unsigned* a, unsigned* b, unsigned* c);
}
