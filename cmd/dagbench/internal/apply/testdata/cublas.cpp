// This is built as libcublas.so, so that the kernels which it loads count as cuBLAS's.
#include <cstring>

#include "libraries.h"

extern "C" CUmodule load_as_library(const void* image) {
  CUmodule module;
  return cuModuleLoadData(&module, image) == CUDA_SUCCESS ? module : nullptr;
}

extern "C" int cublasSgemm_v2(const Launcher* handle, int, int, int, int, int, const float*, const unsigned* a, int,
                              const unsigned* b, int, const float*, unsigned* c, int) {
  (*handle)(a, b, c);
  return 0;
}

// It also stands in for cuDNN.
extern "C" int cudnnBackendExecute(const Launcher* handle, void*, const Tensors* t) {
  (*handle)(t->addresses[0], t->addresses[2], t->addresses[1]);
  return 0;
}

extern "C" int cudnnBackendSetAttribute(Tensors* t, int name, int, int64_t count, const void* from) {
  if (name == kUniqueIds) memcpy(t->ids, from, count * sizeof *t->ids);
  if (name == kDataPointers) memcpy(t->addresses, from, count * sizeof *t->addresses);
  return 0;
}
