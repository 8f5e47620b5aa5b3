version: 1
buffers:
  points: {type: f64, shape: [2, 4], init: [-2.6263291169567875, 6.611789212672473, 0.8943613413709692, -0.040867118861427576, -3.714769208676042, -7.757921826892719, 0.18424047342605898, -0.7069426566396524]}
  grid: {type: f64, shape: [32, 32, 2], output: true, tolerance: 1e-10}
  counters: {type: u32, length: 66}
  tickets: {type: u32, length: 4}
  places: {type: u32, length: 64}
  order: {type: u32, length: 2}
  starts: {type: u32, length: 72}
bodies:
  "interp_bin<double>":
    source: &source1 |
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
      #line 1 "generated"
      namespace interp {
      constexpr int kBin = 4;
      constexpr int kSpan = 16;
      constexpr int kPitch = 36;
      constexpr int kCrowd = 64;
      constexpr int kSortThreads = 256;
      constexpr int kSortItems = 8;
      constexpr int kSlotSide = 32;
      constexpr int kSpreadWarps = 4;
      constexpr int kLeastShare = 8;
      __constant__ float kFitFloat[7][8] = {
        {float(-1.58754076588138560e-01), float(-6.53917603691665477e+01), float(1.08440345913967826e+03), float(-5.50533495018957456e+03), float(1.48626748510697180e+04), float(-4.05723749289446787e+04), float(9.06719388282533619e+04), float(-8.05457086521565361e+04), },
        {float(2.84701638395733025e+05), float(-1.88894789124286710e+06), float(5.67877748298920970e+06), float(-1.02039996331292987e+07), float(1.21348530813003369e+07), float(-1.00328960008042604e+07), float(5.90606424413477443e+06), float(-2.09657121035671909e+06), },
        {float(4.83502332370885611e+07), float(-1.93687983303731024e+08), float(3.45326630735702574e+08), float(-3.55483522767867267e+08), float(2.26088684686539829e+08), float(-8.34671942569156885e+07), float(8.41260566561912000e+06), float(6.27035351033263095e+06), },
        {float(1.25265888272097206e+09), float(-3.26169172502925873e+09), float(3.52935751214255857e+09), float(-1.89500103377253890e+09), float(3.55598309168441236e+08), float(1.50441928471420258e+08), float(-9.64104398795664907e+07), float(1.09249778066548649e+07), },
        {float(1.00414169161120377e+10), float(-1.60667247829781952e+10), float(8.35459200173719501e+09), float(7.27701883445570171e+07), float(-1.63048950662465739e+09), float(4.34979919607769608e+08), float(1.05378845932182908e+08), float(-6.16497926359656900e+07), },
        {float(3.24886716341492043e+10), float(-2.48953336561226349e+10), float(-3.25176499088585472e+09), float(7.01244990423051929e+09), float(-5.99750857417208076e+08), float(-9.37009149002870202e+08), float(1.60659253420979202e+08), float(7.64097084900953174e+07), },
        {float(4.75333461753455276e+10), float(-2.72162851927265030e-06), float(-1.79663820398354340e+10), float(1.28011416720457923e-04), float(3.27280735543815947e+09), float(-1.09829477135534644e-03), float(-3.68074076403893828e+08), float(2.61757622452588306e-03), },
      };
      __constant__ double kFitDouble[7][12] = {
        {double(1.49685958919459861e+00), double(-6.61966392936808461e+01), double(8.72733398282787334e+02), double(-5.40234052528279881e+03), double(1.90688181811948234e+04), double(-4.26287664393563246e+04), double(6.41922967453623205e+04), double(-6.74413566519848100e+04), double(5.01141015123109974e+04), double(-2.58426346303461469e+04), double(8.27689187453186059e+03), double(-1.06492949768624521e+03), },
        {double(2.84712495705378125e+05), double(-1.88894574233920989e+06), double(5.67738594709538296e+06), double(-1.02042743141737767e+07), double(1.21628791980386283e+07), double(-1.00274444832594059e+07), double(5.72354682069126144e+06), double(-2.13078136555531854e+06), double(3.85419504212197149e+05), double(6.40225236747522649e+04), double(-5.93008067220708035e+04), double(1.27935634072983848e+04), },
        {double(4.83501378227110952e+07), double(-1.93687971912099302e+08), double(3.45338848503446877e+08), double(-3.55484982694737792e+08), double(2.25843821094732136e+08), double(-8.34377978900700361e+07), double(9.98792293654838391e+06), double(6.07902530983402114e+06), double(-3.20362921993068838e+06), double(4.03308927706973976e+05), double(1.54166284579839004e+05), double(-6.00800802280196585e+04), },
        {double(1.25265908086023498e+09), double(-3.26169179380060005e+09), double(3.52933214787000656e+09), double(-1.89499222637200856e+09), double(3.56105838980126739e+08), double(1.50265269303853750e+08), double(-9.96625544176001400e+07), double(1.20638408368409928e+07), double(6.52960722703366727e+06), double(-2.33107561379061546e+06), double(-7.38272011023733357e+04), double(1.55198625299908948e+05), },
        {double(1.00414169190257931e+10), double(-1.60667246367682438e+10), double(8.35459161295137119e+09), double(7.27514663661689758e+07), double(-1.63047996261154127e+09), double(4.35355139871010661e+08), double(1.05289217275009111e+08), double(-6.40637939107608050e+07), double(3.64005188811924192e+05), double(4.90948277839659993e+06), double(-5.37448888893701602e+05), double(-2.37033133083920373e+05), },
        {double(3.24886710348792419e+10), double(-2.48953337937271843e+10), double(-3.25168823855546808e+09), double(7.01246752343199158e+09), double(-6.01290953709360838e+08), double(-9.37362163673006535e+08), double(1.70597343409250498e+08), double(7.86791698436100036e+07), double(-2.04034210415581316e+07), double(-4.60471279951221962e+06), double(1.53379341424964182e+06), double(1.91387516793505492e+05), },
        {double(4.75333471375843277e+10), double(-9.00143045822626586e-07), double(-1.79665052677438736e+10), double(2.21633209923957283e-04), double(3.27527866769799280e+09), double(-4.99625448021163120e-03), double(-3.83999437353585839e+08), double(4.66372278215126043e-02), double(3.25558420274706930e+07), double(-1.93672504215315455e-01), double(-2.05125856535641383e+06), double(2.92736747482092385e-01), },
      };
      }
      #line 1 "sort.cu"
      // A counting sort of the points' indices by bin: the 4x4 cells in which a point's first cell lies. Owned bins fill
      // the order from the front, row by row, and loose bins from the back.
      namespace interp {

      constexpr unsigned kWarp = 0xffffffffu;

      struct alignas(8) Ticket {
        unsigned bin, rank;
      };

      // A bin is loose, and added with atomics, if it would hold up the warps that own its cells or it wraps around.
      __device__ __forceinline__ bool is_loose(int row, int column, unsigned count, int side) {
        return count > kCrowd || max(row, column) * kBin + kSpan > side;
      }

      template <class T>
      __device__ __forceinline__ T warp_prefix(T v, unsigned lane) {
      #pragma unroll
        for (unsigned d = 1; d < 32; d *= 2) {
          const T below = __shfl_up_sync(kWarp, v, d);
          if (lane >= d) v += below;
        }
        return v;
      }

      }  // namespace interp

      // Counts each bin and ranks its points. The first bin to claim a slot of shared memory is counted there and costs one
      // global atomic a block, so a cluster does not queue on a few addresses. Nearby bins never compete for a slot.
      // Arguments: points, count, side, counts, tickets.
      template <class T>
      __device__ __forceinline__ void interp_bin(const Ctx& c) {
        using namespace interp;
        constexpr unsigned kFree = ~0u, kSlots = kSlotSide * kSlotSide;
        const Point<T>* points = c.ptr<const Point<T>>(0);
        const unsigned count = c.u32(1), side = c.u32(2), bins = (side + kBin - 1) / kBin;
        unsigned* counts = c.ptr<unsigned>(3);
        unsigned* claims = c.shared<unsigned>();
        unsigned* tallies = claims + kSlots;
        const unsigned first = c.block * kSortThreads * kSortItems + c.thread;

        T x[kSortItems], y[kSortItems];
      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          const Point<T> p = points[min(first + k * kSortThreads, count - 1)];
          x[k] = p.x, y[k] = p.y;
        }
      #pragma unroll
        for (unsigned s = 0; s < kSlots; s += kSortThreads) claims[s + c.thread] = kFree, tallies[s + c.thread] = 0;
        c.sync();

        Ticket tickets[kSortItems];
        unsigned slots[kSortItems];
      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          const unsigned row = unsigned(locate(x[k], side).first) / kBin, column = unsigned(locate(y[k], side).first) / kBin;
          const unsigned bin = row * bins + column, slot = row % kSlotSide * kSlotSide + column % kSlotSide;
          tickets[k] = {bin, 0}, slots[k] = kFree;
          if (first + k * kSortThreads >= count) continue;
          const unsigned claim = atomicCAS(claims + slot, kFree, bin);
          if (claim == kFree || claim == bin) slots[k] = slot, tickets[k].rank = atomicAdd(tallies + slot, 1);
        }
      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          if (slots[k] == kFree && first + k * kSortThreads < count) tickets[k].rank = atomicAdd(counts + tickets[k].bin, 1);
        }
        c.sync();

        // Each tally becomes the rank of its first point. The loops are apart so that the atomics overlap.
        unsigned bases[kSlots / kSortThreads];
      #pragma unroll
        for (unsigned k = 0; k < kSlots / kSortThreads; k++) {
          const unsigned s = k * kSortThreads + c.thread;
          bases[k] = tallies[s] ? atomicAdd(counts + claims[s], tallies[s]) : 0;
        }
      #pragma unroll
        for (unsigned k = 0; k < kSlots / kSortThreads; k++) tallies[k * kSortThreads + c.thread] = bases[k];
        c.sync();

      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          if (slots[k] != kFree) tickets[k].rank += tallies[slots[k]];
          if (first + k * kSortThreads < count) c.ptr<Ticket>(4)[first + k * kSortThreads] = tickets[k];
        }
      }

      // Gives each bin of one row its place in the order. Only the bins of a row need be adjacent, so rows take their room
      // from two cursors as they come, and no block waits for another. Starts are the places with loose bins left empty,
      // and the row's end after them.
      // Arguments: counts, count, side, cursors, places, starts.
      __device__ __forceinline__ void interp_scan(const Ctx& c) {
        using namespace interp;
        using Pair = unsigned long long;  // owned points in the low half, loose in the high
        const unsigned count = c.u32(1), side = c.u32(2), bins = c.blocks, row = c.block;
        const unsigned* counts = c.ptr<const unsigned>(0) + row * bins;
        unsigned* places = c.ptr<unsigned>(4) + row * bins;
        unsigned* starts = c.ptr<unsigned>(5) + row * (bins + 1);
        Pair* bases = c.shared<Pair>();
        const unsigned lane = c.thread % 32, warp = c.thread / 32, warps = kSortThreads / 32;
        const unsigned share = (bins + kSortThreads - 1) / kSortThreads, lo = c.thread * share, hi = min(lo + share, bins);

        Pair own = 0;
        for (unsigned b = lo; b < hi; b++) own += Pair(counts[b]) << (is_loose(row, b, counts[b], side) ? 32 : 0);
        const Pair through = warp_prefix(own, lane);
        if (lane == 31) bases[warp] = through;
        c.sync();
        if (warp == 0) {
          const Pair total = lane < warps ? bases[lane] : 0, sum = warp_prefix(total, lane);
          const Pair base = __shfl_sync(kWarp, lane == 31 ? atomicAdd(c.ptr<Pair>(3), sum) : 0, 31);
          if (lane < warps) bases[lane] = base + sum - total;
          if (lane == 31) starts[bins] = unsigned(base + sum);
        }
        c.sync();

        const Pair before = bases[warp] + through - own;
        unsigned front = unsigned(before), back = count - unsigned(before >> 32);
        for (unsigned b = lo; b < hi; b++) {
          const unsigned n = counts[b];
          starts[b] = front;
          if (is_loose(row, b, n, side)) {
            places[b] = back -= n;
          } else {
            places[b] = front, front += n;
          }
        }
      }

      // Moves indices and not points: scattered words stay in the L2 cache, and the spread hides the latency of its gather.
      // Arguments: tickets, count, places, order.
      __device__ __forceinline__ void interp_scatter(const Ctx& c) {
        using namespace interp;
        const unsigned count = c.u32(1), first = c.block * kSortThreads * kSortItems + c.thread;
        unsigned to[kSortItems];
      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          const Ticket t = c.ptr<const Ticket>(0)[min(first + k * kSortThreads, count - 1)];
          to[k] = c.ptr<const unsigned>(2)[t.bin] + t.rank;
        }
      #pragma unroll
        for (int k = 0; k < kSortItems; k++) {
          if (first + k * kSortThreads < count) c.ptr<unsigned>(3)[to[k]] = first + k * kSortThreads;
        }
      }
      #line 1 "patch.cu"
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
      #line 1 "spread.cu"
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
  interp_scan:
    source: *source1
  interp_scatter:
    source: *source1
  "interp_owned<double>":
    source: *source1
  "interp_loose<double>":
    source: *source1
tasks:
  - {name: clear, memset: {to: counters, bytes: 264}, cost: 2}
  - {name: bin, after: [clear], body: "interp_bin<double>", args: [{in: points}, 2, 32, {inout: counters, offset: 2}, {out: tickets}], shared: 8192, cost: 3.00006}
  - {name: scan, after: [bin], body: interp_scan, args: [{in: counters, offset: 2}, 2, 32, {inout: counters}, {out: places}, {out: starts}], blocks: 8, shared: 64, cost: 4}
  - {name: scatter, after: [scan], body: interp_scatter, args: [{in: tickets}, 2, {in: places}, {out: order}], cost: 3.00006}
  - {name: "spread owned", after: [scatter], body: "interp_owned<double>", args: [{in: points}, {in: order}, {out: grid}, 32, {in: starts}, 4], threads: 128, shared: 32256, cost: 3.0067136000000003}
  - {name: "spread loose", after: ["spread owned"], body: "interp_loose<double>", args: [{in: points}, {in: order}, {inout: grid}, 32, {in: counters}, 2], threads: 128, shared: 32256, cost: 20}
