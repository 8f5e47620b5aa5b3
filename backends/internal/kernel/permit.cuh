// Undoes forbid.cuh, for the backends' own code.
#undef threadIdx
#undef blockIdx
#undef blockDim
#undef gridDim
#undef __syncthreads
#undef __shared__
#define __shared__ __attribute__((shared))
