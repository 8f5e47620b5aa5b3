// A child grid for each level: each grid launches the next, or one parent queues them in order.
#pragma once
#include "grid.cuh"
#include "launch.cuh"

namespace dagbench {

// One of no blocks ends a segment.
struct alignas(16) Grid {
  const Task* tasks;
  const Chain* chains;
  const Call* call;  // if set, what to launch in place of those
  u32 count, blocks, threads, shared, kernel;
  u32 sized;
  u32 task;      // to blame if the launch fails
  u32 arrivals;  // of the blocks of the grid before a sized one
};

// A device-sized grid gets exactly the blocks it needs, so its predecessors must be done. With none it still takes
// one, which carries the run on. Its kernel's last argument is `last`.
template <class S, class Last>
DAG_INLINE bool launch_grid(const Grid& g, Last last, cudaStream_t stream) {
  const u32 blocks = S::kSized && g.sized ? max(size_of<S>(*g.tasks).blocks, 1u) : g.blocks;
  S::Children::template launch<S>(g.kernel, {blocks, g.threads, g.shared}, stream, g.tasks, g.chains, g.count, last);
  return launched(g.task);
}

template <class S>
DAG_INLINE void launch_next(Grid* next, bool sized) {
  const Grid g = *next;
  if (g.blocks && g.sized == sized) count_launches(launch_grid<S>(g, next + 1, cudaStreamTailLaunch));
}

template <class S>
__device__ __noinline__ void call_launch_next(Grid* next, bool sized) {
  launch_next<S>(next, sized);
}

// Inlined, every kernel holds a launch of every other, so only a few may have it that way.
template <class S>
constexpr bool kInlineLaunch = S::Children::kCount <= 32;

template <class S>
DAG_INLINE void launch_behind(Grid* next, bool sized) {
  if constexpr (kInlineLaunch<S>) {
    launch_next<S>(next, sized);
  } else {
    call_launch_next<S>(next, sized);
  }
}

// A tail launch starts when this whole grid has ended, and frees its place in the pool, so a chain has no limit.
// It can be made before the grid's own work, unless its size comes from that.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_and_launch_next(const Task* tasks, const Chain* chains, u32 count, Grid* next) {
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    // The launch hides this load.
    asm volatile("prefetch.global.L2 [%0];" ::"l"(tasks));
    launch_behind<S>(next, false);
  }
  // A warp left split would run its task twice over. After a call, only a barrier joins it again.
  if constexpr (kInlineLaunch<S>) {
    __syncwarp();
  } else if (blockIdx.x == 0) {
    __syncthreads();
  }
  run_grid<S, Bodies, Worker>(tasks, chains, count, false);
  if (S::kSized && next->sized) {
    __syncthreads();
    if (threadIdx.x == 0 && last_of(&next->arrivals, gridDim.x)) launch_behind<S>(next, true);
  }
}

extern "C" __global__ void dynpar_parent(Grid* at, u64 budget);

// Is dynpar_parent. It queues grids in its own stream until the pool's budget is spent or a size is not yet known. It
// cannot wait for them, so it hands the rest to a tail launch of itself, which starts when they have ended.
template <class S>
DAG_INLINE void queue_grids(Grid* at, u64 budget) {
  u32 queued = 0;
  for (Grid g = *at; g.blocks; at++) {
    if (queued == budget || (queued && g.sized)) {
      dynpar_parent<<<1, 1, 0, cudaStreamTailLaunch>>>(at, budget);
      queued += launched(g.task);
      break;
    }
    // This thread's launches set the pace, so it reads a grid ahead.
    const Grid following = at[1];
    if (!(S::kLinked && g.call ? launch_call<S>(*g.call, 0) : launch_grid<S>(g, /*overlapped=*/0, 0))) break;
    queued++;
    g = following;
  }
  count_launches(queued);
}

}  // namespace dagbench
