// Compares an output with the expected one on the device, so that every timed run can be checked without the host
// reading it, which would leave the host's caches cold for the next.

template <class T, class Distance>
__device__ void accumulate(const T* got, const T* want, size_t n, double* total, Distance distance) {
  double sum = 0;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x) {
    sum += distance(got[i], want[i]);
  }
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  // NaN is unequal to zero, so it reaches the total.
  if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(total, sum);
}

// Half floats, without the toolkit's headers.
struct F16 {
  unsigned short bits;
  __device__ operator double() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};
struct BF16 {
  unsigned short bits;
  __device__ operator double() const { return __uint_as_float(unsigned(bits) << 16); }
};

#define EXACT(name, T)                                                                    \
  extern "C" __global__ void name(const T* got, const T* want, size_t n, double* total) { \
    accumulate(got, want, n, total, [](T a, T b) { return a != b ? 1.0 : 0.0; });         \
  }
#define SQUARED(name, T)                                                                   \
  extern "C" __global__ void name(const T* got, const T* want, size_t n, double* total) {  \
    accumulate(got, want, n, total, [](double a, double b) { return (a - b) * (a - b); }); \
  }

EXACT(check_bytes, unsigned char)
EXACT(check_words, unsigned)
SQUARED(check_f16, F16)
SQUARED(check_bf16, BF16)
SQUARED(check_f32, float)
SQUARED(check_f64, double)
