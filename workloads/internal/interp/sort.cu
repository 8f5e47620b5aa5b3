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
