// Mariani-Silver subdivision. A block takes one square from a queue, where it is stored as x | y << 16.
//
// Arguments: image, its side, view (left, top, pixel size), greatest dwell, queue, side of its squares; and for
// mandelbrot_border the next queue, its count, and the side of its squares.

// The intrinsics are never contracted into fused multiply-adds, so the host gets the same bits.
__device__ __forceinline__ unsigned mandelbrot_dwell(const Ctx& c, unsigned column, unsigned row) {
  const float* view = c.ptr<const float>(2);
  const float cx = __fadd_rn(view[0], __fmul_rn(view[2], float(column)));
  const float cy = __fadd_rn(view[1], __fmul_rn(view[2], float(row)));
  const unsigned limit = c.u32(3);
  float x = cx, y = cy;
  unsigned dwell = 0;
  for (; dwell < limit; dwell++) {
    const float xx = __fmul_rn(x, x), yy = __fmul_rn(y, y);
    if (__fadd_rn(xx, yy) >= 4.0f) break;
    y = __fadd_rn(__fmul_rn(__fadd_rn(x, x), y), cy);
    x = __fadd_rn(__fsub_rn(xx, yy), cx);
  }
  return dwell;
}

// Sets each pixel of the square, whose side is a power of two, to dwell(column, row).
template <class Dwell>
__device__ __forceinline__ void mandelbrot_paint(const Ctx& c, unsigned square, Dwell dwell) {
  unsigned* image = c.ptr<unsigned>(0);
  const unsigned size = c.u32(1), side = c.u32(5), shift = __ffs(side) - 1;
  for (unsigned i = c.thread; i < side * side; i += c.threads) {
    const unsigned column = (square & 0xffff) + (i & (side - 1)), row = (square >> 16) + (i >> shift);
    image[row * size + column] = dwell(column, row);
  }
}

// Fills a square whose border has one dwell, and queues the parts of any other.
__device__ __forceinline__ void mandelbrot_border(const Ctx& c) {
  const unsigned square = c.ptr<const unsigned>(4)[c.block], side = c.u32(5), last = side - 1;
  unsigned* range = c.shared<unsigned>();
  if (c.thread == 0) range[0] = ~0u, range[1] = 0;
  c.sync();
  for (unsigned i = c.thread; i < 4 * last; i += c.threads) {
    // The four edges, each from one corner up to the next.
    const unsigned edge = i / last, k = i % last;
    const unsigned x = edge == 0 ? k : edge == 1 ? last : edge == 2 ? last - k : 0;
    const unsigned y = edge == 0 ? 0 : edge == 1 ? k : edge == 2 ? last : last - k;
    const unsigned dwell = mandelbrot_dwell(c, (square & 0xffff) + x, (square >> 16) + y);
    atomicMin(range, dwell);
    atomicMax(range + 1, dwell);
  }
  c.sync();
  const unsigned least = range[0];
  if (least == range[1]) {
    mandelbrot_paint(c, square, [least](unsigned, unsigned) { return least; });
  } else if (c.thread == 0) {
    const unsigned part = c.u32(8), split = side / part;
    unsigned* next = c.ptr<unsigned>(6) + atomicAdd(c.ptr<unsigned>(7), split * split);
    for (unsigned y = 0; y < side; y += part) {
      for (unsigned x = 0; x < side; x += part) *next++ = square + (x | y << 16);
    }
  }
}

// Computes every pixel of a square that is too small to divide.
__device__ __forceinline__ void mandelbrot_pixels(const Ctx& c) {
  mandelbrot_paint(c, c.ptr<const unsigned>(4)[c.block],
                   [&c](unsigned column, unsigned row) { return mandelbrot_dwell(c, column, row); });
}
