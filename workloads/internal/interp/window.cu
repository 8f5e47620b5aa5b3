// What both methods share: where a point falls on the grid, and how to add to a cell.
namespace interp {

constexpr int kRadius = 6;
constexpr int kTaps = 2 * kRadius + 1;

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re, im;
};

template <class T>
struct alignas(16) Point {
  T x, y, re, im;
};

// Only cells at the edge pay for a division.
__device__ __forceinline__ int wrap(int cell, int side) {
  if (unsigned(cell) < unsigned(side)) return cell;
  cell %= side;
  return cell < 0 ? cell + side : cell;
}

template <class T>
struct Place {
  int first;  // the first cell reached
  T offset;   // from the middle cell, -0.5 to 0.5
};

// The host has brought x within one period of the grid, so its cell fits an int.
template <class T>
__device__ __forceinline__ Place<T> locate(T x, int side) {
  const T u = rint(2 * x);
  return {wrap(int(u) - kRadius + (side >> 1), side), 2 * x - u};
}

__device__ __forceinline__ void accumulate(Complex<double>* cell, double re, double im) {
  atomicAdd(&cell->re, re);
  atomicAdd(&cell->im, im);
}

__device__ __forceinline__ void accumulate(Complex<float>* cell, float re, float im) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(cell)), "f"(re), "f"(im));
#else
  atomicAdd(&cell->re, re);
  atomicAdd(&cell->im, im);
#endif
}

}  // namespace interp
