// A warp sums sorted points into a patch of 16x16 cells in its registers. Four points are one matrix product on the
// tensor cores: (16 columns x 4 points) of y weights, by (4 points x 16 rows x 2) of x weights times re and im.
namespace interp {

// d += a b, for a 16x4 and b 4x8. With g = lane / 4 and t = lane % 4, a lane gives a[g][t], a[g + 8][t] and b[t][g],
// and holds d[g][2t], d[g][2t + 1] and the same of row g + 8.
__device__ __forceinline__ void multiply(Complex<double> (&d)[2], const double (&a)[2], double b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+d"(d[0].re), "+d"(d[0].im), "+d"(d[1].re), "+d"(d[1].im)
               : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
  for (int h = 0; h < 2; h++) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(d[h].re), "+d"(d[h].im)
                 : "d"(a[h]), "d"(b));
  }
#endif
}

__device__ __forceinline__ void multiply_tf32(float (&d)[4], float a0, float a1, float b) {
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(b)));
}

// TF32 keeps 11 bits, so three products of high and low parts keep 20. The tensor cores truncate their sums, which
// would add up over many points, so the running sum is kept outside them.
__device__ __forceinline__ void multiply(Complex<float> (&d)[2], const float (&a)[2], float b) {
  const auto high = [](float v) { return __uint_as_float(__float_as_uint(v) & 0xffffe000u); };
  float sum[4] = {};
  multiply_tf32(sum, a[0] - high(a[0]), a[1] - high(a[1]), high(b));
  multiply_tf32(sum, high(a[0]), high(a[1]), b - high(b));
  multiply_tf32(sum, high(a[0]), high(a[1]), high(b));
  d[0].re += sum[0], d[0].im += sum[1], d[1].re += sum[2], d[1].im += sum[3];
}

// A warp's shared memory: a column for each of 32 points. The pitch spreads a product's operands over all banks.
template <class T>
struct Stage {
  T x[kTaps][kPitch], y[kTaps][kPitch], value[2][kPitch];
};

// Taps m and 12 - m mirror each other, so one even and one odd polynomial give both.
template <class T, int kTerms>
__device__ __forceinline__ void stage_weights(T (&out)[kTaps][kPitch], unsigned lane, T offset,
                                              const T (&fit)[kRadius + 1][kTerms]) {
  const T square = offset * offset;
#pragma unroll
  for (int m = 0; m <= kRadius; m++) {
    T even = fit[m][kTerms - 2], odd = fit[m][kTerms - 1];
#pragma unroll
    for (int k = kTerms - 4; k >= 0; k -= 2) even = even * square + fit[m][k], odd = odd * square + fit[m][k + 1];
    if (m == kRadius) {
      out[m][lane] = even;
    } else {
      out[m][lane] = even + odd * offset, out[kTaps - 1 - m][lane] = even - odd * offset;
    }
  }
}

__device__ __forceinline__ const auto& fit_for(double) { return kFitDouble; }
__device__ __forceinline__ const auto& fit_for(float) { return kFitFloat; }

template <class T>
struct Patch {
  // cells[i][h] is the cell in row 4 i + lane % 4 and column 8 h + lane / 4.
  Complex<T> cells[kSpan / kBin][2];

  // Adds staged points lo to hi - 1. Each lane's `corner` is its point's first row in the patch, 0 to 3, plus 4 times
  // its first column, -12 to 15.
  __device__ __forceinline__ void add(const Stage<T>& stage, unsigned lane, int corner, unsigned lo, unsigned hi) {
    const int g = lane / 4, t = lane % 4;
#pragma unroll 1
    for (unsigned k = lo; k < hi; k += 4) {
      const unsigned p = (k + t) % 32;
      const int at = __shfl_sync(kWarp, corner, p), m = g / 2 - (at & 3), n = g - (at >> 2);
      const T value = k + t < hi ? stage.value[g % 2][p] : 0;
      const T y[2] = {unsigned(n) < kTaps ? stage.y[n][p] : 0, unsigned(n + 8) < kTaps ? stage.y[n + 8][p] : 0};
      const T x[4] = {m >= 0 ? stage.x[m][p] : 0, stage.x[m + 4][p], stage.x[m + 8][p],
                      m <= 0 ? stage.x[m + 12][p] : 0};
#pragma unroll
      for (int i = 0; i < 4; i++) multiply(cells[i], y, x[i] * value);
    }
  }
};

// Feeds `total` points to a sink, 32 at a time, each lane evaluating the weights of one. The sink has:
//   patch
//   position(i)    where its point i is in the order; called by the whole warp
//   key(x, y)      the same for adjacent points, with first cell (x, y), that fit one placing of the patch
//   column(y)      that cell's column in the patch
//   seek(key)      places the patch
// Points are loaded a round ahead and their indices two, to hide the gather. Lanes past the end repeat the last point.
template <class T, class Sink>
__device__ __forceinline__ void feed(const Ctx& c, Sink& sink, unsigned total) {
  if (total == 0) return;
  const Point<T>* points = c.ptr<const Point<T>>(0);
  const unsigned* order = c.ptr<const unsigned>(1);
  const int side = c.u32(3);
  const unsigned lane = c.thread % 32;
  Stage<T>& stage = c.shared<Stage<T>>()[c.thread / 32];
  const auto index_of = [&](unsigned round) { return order[sink.position(min(round + lane, total - 1))]; };

  const unsigned first = index_of(0);
  unsigned index = index_of(32);
  Point<T> next = points[first];
  for (unsigned round = 0; round < total; round += 32) {
    const Place<T> x = locate(next.x, side), y = locate(next.y, side);
    stage.value[0][lane] = next.re, stage.value[1][lane] = next.im;
    next = points[index];
    index = index_of(round + 64);
    stage_weights(stage.x, lane, x.offset, fit_for(T()));
    stage_weights(stage.y, lane, y.offset, fit_for(T()));
    __syncwarp();  // the columns are written before other lanes read them

    const int key = sink.key(x.first, y.first), corner = (x.first & 3) + 4 * sink.column(y.first);
    const unsigned live = min(total - round, 32u);
    for (unsigned lo = 0, hi; lo < live; lo = hi) {
      const int current = __shfl_sync(kWarp, key, lo);
      hi = lo + __popc(__ballot_sync(kWarp, key == current && lane < live));
      sink.seek(current);
      sink.patch.add(stage, lane, corner, lo, hi);
    }
    __syncwarp();  // and read before the next round overwrites them
  }
}

}  // namespace interp
