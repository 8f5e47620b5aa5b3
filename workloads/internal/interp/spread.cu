// The two ways in which a patch reaches the grid.
namespace interp {

constexpr int kHalo = kSpan / kBin - 1;  // the bins before a cell's own that reach it

// One wide store each; the compiler splits a plain assignment in two.
__device__ __forceinline__ void store(Complex<double>* cell, Complex<double> v) {
  __stwb(reinterpret_cast<double2*>(cell), make_double2(v.re, v.im));
}
__device__ __forceinline__ void store(Complex<float>* cell, Complex<float> v) {
  __stwb(reinterpret_cast<float2*>(cell), make_float2(v.re, v.im));
}

// Slides down a tile one row of bins at a time. After each, the patch's top four rows are complete, and are stored.
template <class T>
struct Slide {
  Complex<T>* grid;
  int side, top, left;  // top is a row of bins, left a column of cells
  unsigned lane;
  int row;              // of bins, where the patch is
  unsigned end, shift;  // for row of bins top - kHalo + lane: where its points end, and how far on the order has them
  Patch<T> patch;

  __device__ __forceinline__ unsigned position(unsigned i) const {
    unsigned r = 0;
#pragma unroll
    for (unsigned d = 16; d > 0; d /= 2) r += __shfl_sync(kWarp, end, r + d - 1) <= i ? d : 0;
    return i + __shfl_sync(kWarp, shift, r);
  }
  __device__ __forceinline__ int key(int x, int) const { return unsigned(x) / kBin; }
  __device__ __forceinline__ int column(int y) const { return y - left; }
  __device__ __forceinline__ void seek(int to) {
#pragma unroll 1
    for (; row < to; row++) {
#pragma unroll
      for (int h = 0; h < 2; h++) {
        const int x = row * kBin + lane % 4, y = left + 8 * h + lane / 4;
        if (row >= top && x < side && y < side) store(grid + x * side + y, patch.cells[0][h]);
#pragma unroll
        for (int i = 0; i < kHalo; i++) patch.cells[i][h] = patch.cells[i + 1][h];
        patch.cells[kHalo][h] = {};
      }
    }
  }
};

// Covers one bin's reach at a time, and adds it to the grid with atomics on leaving it.
template <class T>
struct Stamp {
  Complex<T>* grid;
  int side;
  unsigned lane, first;
  int bin;  // its row in the high half and its column in the low
  Patch<T> patch;

  __device__ __forceinline__ unsigned position(unsigned i) const { return first + i; }
  __device__ __forceinline__ int key(int x, int y) const { return unsigned(x) / kBin << 16 | unsigned(y) / kBin; }
  __device__ __forceinline__ int column(int y) const { return y & 3; }
  __device__ __forceinline__ void seek(int to) {
    if (to != bin && bin >= 0) {
      const int top = (bin >> 16) * kBin + lane % 4, left = (bin & 0xffff) * kBin + lane / 4;
      const int columns[2] = {wrap(left, side), wrap(left + 8, side)};
#pragma unroll
      for (int i = 0; i < kSpan / kBin; i++) {
        Complex<T>* row = grid + wrap(top + kBin * i, side) * side;
#pragma unroll
        for (int h = 0; h < 2; h++) {
          const Complex<T> sum = patch.cells[i][h];
          if (sum.re != 0 || sum.im != 0) accumulate(row + columns[h], sum.re, sum.im);
        }
      }
      patch = {};
    }
    bin = to;
  }
};

}  // namespace interp

// Each warp owns a tile, 16 cells wide and `depth` bins deep, and sums every owned bin that reaches it. It stores each
// cell once, so the grid needs no clearing.
// Arguments: points, order, grid, side, starts, depth.
template <class T>
__device__ __forceinline__ void interp_owned(const Ctx& c) {
  using namespace interp;
  const int side = c.u32(3), depth = c.u32(5), bins = (side + kBin - 1) / kBin;
  const unsigned lane = c.thread % 32, tile = c.block * kSpreadWarps + c.thread / 32,
                 across = (side + kSpan - 1) / kSpan;
  const int top = tile / across * depth, bottom = min(top + depth, bins), left = tile % across * kSpan;
  if (top >= bins) return;

  const int row = top - kHalo + lane;
  unsigned lo = 0, hi = 0;
  if (row >= 0 && row < bottom) {
    const unsigned* starts = c.ptr<const unsigned>(4) + row * (bins + 1);
    lo = starts[max(left / kBin - kHalo, 0)], hi = starts[min((left + kSpan) / kBin, bins)];
  }
  const unsigned end = warp_prefix(hi - lo, lane);
  Slide<T> slide{c.ptr<Complex<T>>(2), side, top, left, lane, top - kHalo, end, hi - end, {}};
  feed<T>(c, slide, __shfl_sync(kWarp, end, 31));
  slide.seek(bottom);
}

// The warps take equal shares of the loose points, however these fall into bins.
// Arguments: points, order, grid, side, cursors, count.
template <class T>
__device__ __forceinline__ void interp_loose(const Ctx& c) {
  using namespace interp;
  const unsigned owned = *c.ptr<const unsigned>(4), count = c.u32(5), warps = c.blocks * kSpreadWarps;
  const unsigned share = max((count - owned + warps - 1) / warps, unsigned(kLeastShare));
  const unsigned first = min(owned + (c.block * kSpreadWarps + c.thread / 32) * share, count);
  Stamp<T> stamp{c.ptr<Complex<T>>(2), int(c.u32(3)), c.thread % 32, first, -1, {}};
  feed<T>(c, stamp, min(share, count - first));
  stamp.seek(-1);
}
