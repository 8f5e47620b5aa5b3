// A child grid for each level: each grid launches the next, or one parent queues them in order.
#pragma once
#include "grid.cuh"
#include "launch.cuh"

namespace dagbench {

struct alignas(16) Grid {
  const Task* tasks;
  const Chain* chains;
  const Call* call;  // if set, what to launch in place of those
  u32 count, blocks, threads, shared, kernel;
  u32 sized;
  u32 task;  // to blame if the launch fails
  u32 next;  // a place, as loop.cuh has them
};

struct Levels {
  const Grid* grids;
  Loop* loops;
};

extern "C" {
__device__ Levels dagbench_levels;  // not __constant__, for the reason in task.cuh
__device__ u32 dagbench_arrivals;  // of the blocks of a grid that the next must wait for
}

// A device-sized grid gets exactly the blocks it needs, so its predecessors must be done. With none it still takes
// one, which carries the run on.
template <class S, class... Last>
DAG_INLINE bool launch_grid(const Grid& g, cudaStream_t stream, Last... last) {
  const u32 blocks = S::kSized && g.sized ? max(size_of<S>(*g.tasks).blocks, 1u) : g.blocks;
  S::Children::template launch<S>(g.kernel, {blocks, g.threads, g.shared}, stream, g.tasks, g.chains, g.count, last...);
  return launched(g.task);
}

// Whether what comes at a place is known only when the grid before it has ended.
template <class S>
DAG_INLINE bool is_late(u32 place) {
  return is_test<S>(place) || (S::kSized && place != kNone && dagbench_levels.grids[place].sized);
}

template <class S>
DAG_INLINE void launch_next(u32 place) {
  if ((place = follow<S>(dagbench_levels.loops, place)) == kNone) return;
  const Grid g = dagbench_levels.grids[place];
  count_launches(launch_grid<S>(g, cudaStreamTailLaunch, g.next));
}

template <class S>
__device__ __noinline__ void call_launch_next(u32 place) {
  launch_next<S>(place);
}

// Inlined, every kernel holds a launch of every other, so only a few may have it that way.
template <class S>
constexpr bool kInlineLaunch = S::Children::kCount <= 32;

template <class S>
DAG_INLINE void launch_behind(u32 place) {
  if constexpr (kInlineLaunch<S>) {
    launch_next<S>(place);
  } else {
    call_launch_next<S>(place);
  }
}

// A tail launch starts when this whole grid has ended, and frees its place in the pool, so a chain has no limit.
// It can be made before the grid's own work, unless that decides it.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_and_launch_next(const Task* tasks, const Chain* chains, u32 count, u32 next) {
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    // The launch hides this load.
    asm volatile("prefetch.global.L2 [%0];" ::"l"(tasks));
    if (!is_late<S>(next)) launch_behind<S>(next);
  }
  // A warp left split would run its task twice over. After a call, only a barrier joins it again.
  if constexpr (kInlineLaunch<S>) {
    __syncwarp();
  } else if (blockIdx.x == 0) {
    __syncthreads();
  }
  run_grid<S, Bodies, Worker>(tasks, chains, count, kApart);
  if (is_late<S>(next)) {
    __syncthreads();
    if (threadIdx.x == 0 && last_of(&dagbench_arrivals, gridDim.x)) launch_behind<S>(next);
  }
}

extern "C" __global__ void dynpar_parent(u64 place, u64 budget);

// Is dynpar_parent. It queues grids in its own stream until the pool's budget is spent, or a size or a loop's answer is
// not yet known. It cannot wait for them, so it hands the rest to a tail launch of itself, which starts when they have
// ended.
template <class S>
DAG_INLINE void queue_grids(u32 place, u64 budget) {
  const auto [grids, loops] = dagbench_levels;
  u32 queued = 0, read = kNone;
  for (Grid g; (place = follow<S>(loops, place, queued == 0)) != kNone;) {
    if (!is_test<S>(place) && place != read) g = grids[place];
    if (is_test<S>(place) || queued == budget || (queued && g.sized)) {
      dynpar_parent<<<1, 1, 0, cudaStreamTailLaunch>>>(place, budget);
      queued += launched(kNone);
      break;
    }
    // This thread's launches set the pace, so it reads a grid ahead.
    const Grid following = grids[read = place + 1];
    if (!(S::kLinked && g.call ? launch_call<S>(*g.call, 0) : launch_grid<S>(g, 0, /*gate=*/kApart))) break;
    queued++;
    place = g.next;
    g = following;
  }
  count_launches(queued);
}

}  // namespace dagbench
