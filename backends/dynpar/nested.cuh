// A nested task: a parent thread for each item, and child grids for the inner loops.
#pragma once
#include "flow.cuh"

namespace dagbench {

// Counts a child's blocks against its task before they can exist, so that the task cannot seem finished.
template <class S>
DAG_INLINE void spawn(Node& node, u32 task, u32 part, u64 threads) {
  if (threads == 0) return;
  if (node.edges) atomicSub(&node.finished, blocks_for(threads));
  launch<S>({task, part});
}

// Lists the items that need threads, for their child to search. One atomic on a packed pair gives a warp its places
// and its starts together, so the starts rise along the list. Returns the warp's own pair.
DAG_INLINE u64 list_items(Slot* slots, u64* total, u32 item, u32 width) {
  const u32 lane = threadIdx.x % 32;
  const u64 own = width ? 1ull << 32 | width : 0;
  u64 sum = own;
  for (u32 distance = 1; distance < 32; distance *= 2) {
    const u64 below = __shfl_up_sync(kWholeWarp, sum, distance);
    if (lane >= distance) sum += below;
  }
  u64 base = 0;
  if (total && lane == 31 && sum) base = atomicAdd(total, sum);
  const u64 at = __shfl_sync(kWholeWarp, base, 31) + sum - own;
  if (width) slots[at >> 32] = {item, u32(at)};
  return __shfl_sync(kWholeWarp, sum, 31);
}

template <class S>
DAG_INLINE void spawn_varied(Node& node, u32 task, u32 item, u32 width, u32 parents) {
  __shared__ u64 block_total;
  const auto publish = [&](u32 group, u64 total) {
    node.totals[group] = total;
    spawn<S>(node, task, group + 1, u32(total));
  };
  if (S::kScope == kWarp) {
    const u64 total = list_items(node.slots + item / 32 * 32, nullptr, item, width);
    // A child is promised only its launching thread's writes, or its block's after a barrier.
    __syncthreads();
    if (item % 32 == 0 && total) publish(item / 32, total);
  } else if (S::kScope == kBlock) {
    if (threadIdx.x == 0) block_total = 0;
    __syncthreads();
    list_items(node.slots + blockIdx.x * kNestedThreads, &block_total, item, width);
    __syncthreads();
    if (threadIdx.x == 0) publish(blockIdx.x, block_total);
  } else {
    list_items(node.slots, node.totals - 1, item, width);
    __syncthreads();
    if (threadIdx.x == 0 && last_of(&node.parents, parents)) publish(0, atomicExch(node.totals - 1, 0));
  }
}

template <class S, class Body>
DAG_INLINE void run_parent(const Task& t, Node& node, const Ctx& c, Size size) {
  const u32 item = blockIdx.x * kNestedThreads + threadIdx.x;
  u32 length = item < size.extent ? inner_length(t, item) : 0;
  if (length < S::kThreshold) {
    run_slice<Body>(c, item, 0, length, 1);
    length = 0;
  }
  if (S::kScope == kAlone) return spawn<S>(node, t.id, item + 1, width_of<S>(length));
  if (t.lengths) return spawn_varied<S>(node, t.id, item, width_of<S>(length), size.blocks);
  // Equal lengths need no list, so a group's first thread can launch for all of it.
  const u32 group = S::kScope == kWarp ? item / 32 : S::kScope == kBlock ? blockIdx.x : 0;
  if (length && item == group * (S::kScope == kWarp ? 32 : kNestedThreads)) {
    spawn<S>(node, t.id, group + 1, group_of<S>(t, node, group + 1).threads);
  }
}

template <class S, class Body>
DAG_INLINE void run_child(const Task& t, const Node& node, const Ctx& c, u32 part) {
  const Items group = group_of<S>(t, node, part);
  const u64 me = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (me >= group.threads) return;
  u32 item = group.first, first = me;
  if (S::kScope != kAlone && t.lengths) {
    const Slot* slots = node.slots + group.first;
    u32 lo = 0;
    for (u32 hi = group.items; hi - lo > 1;) {
      const u32 middle = (lo + hi) / 2;
      (slots[middle].start <= me ? lo : hi) = middle;
    }
    item = slots[lo].item;
    first -= slots[lo].start;
  } else if (S::kScope != kAlone) {
    item += me / width_of<S>(t.inner);
    first = me % width_of<S>(t.inner);
  }
  const u32 length = inner_length(t, item);
  run_slice<Body>(c, item, first, length, width_of<S>(length));
}

}  // namespace dagbench
