// All workers go through the levels together, and take a level's blocks in turn. So a task of many blocks starts and
// ends as cheaply as a task of one: nothing is claimed, and only the barrier between levels is shared.
#pragma once
#include "resident.cuh"

namespace dagbench {

// A level is one or more stages of up to S::kStageTasks tasks. The fields after start are read from a stage's first.
struct alignas(16) Turn {
  Task task;
  u32 start;      // the worker that takes its block 0
  u16 following;  // tasks in the next stage, or 0 at the end
  u16 ends_level;
  u32 busy;    // the blocks of the resident grid that have work in the level: the first so many
  u32 before;  // that figure for the level before, in a level's first stage
};

template <class Bodies, class S, class Worker>
DAG_INLINE void run_stage(const Turn* stage, u32 tasks, const Worker& w, Tracer<S, Worker>& tracer) {
  const u32 me = number_of(w), workers = gridDim.x * (blockDim.x / Worker::kThreads);
  for (const Turn* turn = stage; turn < stage + (S::kStageTasks > 1 ? tasks : 1); turn++) {
    const Size size = size_of<S>(turn->task);
    u32 block = S::kStageTasks > 1 ? me - turn->start + (me < turn->start ? workers : 0) : me;
    if (block >= size.blocks) continue;
    do {
      Bodies::run(turn->task, w, block, size, tracer);
      // The next block reuses the shared memory, and the next task the barrier.
      if (S::kShared) w.sync();
    } while ((block += workers) < size.blocks);
    if (!S::kShared && S::kStageTasks > 1) w.sync();
  }
}

// One cluster's barrier is in hardware. A whole grid has a counter for each level, which rises as those of static.cuh
// do, and which blocks without work leave alone.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_levels(const Turn* turns, u32 tasks, u32* counter, u32 run) {
  __shared__ Turn stages[2][S::kStageTasks];
  const Worker w;
  Tracer<S, Worker> tracer(w, arrival_time<S>());
  fetch<S>(stages[0], turns, tasks, threadIdx.x, blockDim.x);
  finish_fetch();
  __syncthreads();
  for (u32 side = 0;; side ^= 1) {
    const Turn* stage = stages[side];
    const u32 following = stage->following;
    const bool busy = blockIdx.x < stage->busy, ends_level = stage->ends_level;
    turns += tasks;
    fetch<S>(stages[side ^ 1], turns, following, threadIdx.x, blockDim.x);
    if (!S::kCluster && busy && stage->before) {
      const bool stuck =
          threadIdx.x == 0 && !await_count<S>(counter - S::kCounterWords, stage->before * run, stage->task.id);
      if (__syncthreads_or(stuck)) break;
    }
    if (busy) run_stage<Bodies>(stage, tasks, w, tracer);
    if (!(tasks = following)) break;
    finish_fetch();
    if constexpr (S::kCluster) {
      if (S::kVariant == 1) {
        __syncthreads();
        if (busy && threadIdx.x < 32) {
          asm volatile("barrier.cluster.arrive.release;" ::: "memory");
        } else {
          asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
        }
      } else {
        asm volatile("barrier.cluster.arrive.release;" ::: "memory");
      }
      asm volatile("barrier.cluster.wait.acquire;" ::: "memory");
    } else {
      __syncthreads();
      // The release is slow, so the last warp does it while the first polls.
      if (ends_level && busy && threadIdx.x == blockDim.x - 1) count_up(counter);
      if (ends_level) counter += S::kCounterWords;
    }
  }
  tracer.leave();
}

}  // namespace dagbench
