// This is built as libtorch_cuda.so, so that its calls of cuBLAS and cuDNN count as PyTorch's.
#include "libraries.h"

extern "C" void multiply(const Launcher* launcher, unsigned* a, unsigned* b, unsigned* c) {
  cublasSgemm_v2(launcher, 0, 0, 0, 0, 0, nullptr, a, 0, b, 0, nullptr, c, 0);
}

extern "C" void convolve(const Launcher* launcher, unsigned* a, unsigned* b, unsigned* c) {
  const int64_t ids[] = {'x', 'y', 'w'};
  unsigned* const addresses[] = {a, c, b};
  void* const workspace = nullptr;
  Tensors tensors;
  cudnnBackendSetAttribute(&tensors, kDataPointers, kVoidPointer, 3, addresses);
  cudnnBackendSetAttribute(&tensors, kUniqueIds, kInt64, 3, ids);
  cudnnBackendSetAttribute(&tensors, kWorkspace, kVoidPointer, 1, &workspace);
  cudnnBackendExecute(launcher, nullptr, &tensors);
}
