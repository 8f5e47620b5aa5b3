// The calls of the CUDA runtime that examples/stepper makes, for the fake driver. The real runtime cannot start on that.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>

cudaError_t cudaMalloc(void** memory, size_t bytes) { return cudaError_t(cuMemAlloc((CUdeviceptr*)memory, bytes)); }

cudaError_t cudaMemcpy(void* dst, const void* src, size_t bytes, cudaMemcpyKind) {
  memcpy(dst, src, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* dst, int value, size_t bytes) {
  memset(dst, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return cudaError_t(cuCtxSynchronize()); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaError_t(cuStreamCreateWithPriority(stream, flags, 0));
}
