// mode=chains: a group of blocks runs a chain of tasks one after another, and each task's blocks are distributed
// round-robin over the group's workers. Nothing is claimed, and the blocks share only a barrier, so a task of many
// blocks starts and ends as cheaply as a task of one block.
//
// Every warp runs the loop in run_chain for every task, so each instruction in it counts.
#pragma once
#include "resident.cuh"

namespace dagbench {

// A link is one task of a chain. The table starts with the first link of each block group. The other links of a group
// are consecutive.
struct alignas(16) Link {
  Task task;
  u16 busy;     // the number of the group's blocks that have work, which are its first blocks
  u16 signals;  // set if the next link waits for those blocks, as it must unless both links use only the first block
  u32 next;     // the index of the next link, or 0 at the end of the chain
  u32 awaits;   // the signals to wait for, counted from the start of the run, or 0 for no wait
  u32 total;    // the signals of a whole run
};

// Returns false if the task is sure to have no shared memory.
template <class S>
DAG_INLINE bool may_use_shared(const Task& task) {
  return S::kUsesShared && !(task.body < 32 && (S::kBodiesWithoutShared >> task.body & 1));
}

// Runs the chain of this block's group. The group's barrier is a cluster barrier, or else a counter that only
// increases.
//
// `slot` says which of the two links in shared memory is current, and is kNone before the first call. The last link
// fetches the first link again, so that the next iteration of a loop can start without a fetch.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_chain(const Link* links, u32* counters, u32 group_blocks, Run run, u32& slot) {
  __shared__ Link slots[2];
  const Worker w;
  Tracer<S, Worker> tracer(w, arrival_time<S>());
  const u32 group = blockIdx.x / group_blocks;
  const u32 rank = blockIdx.x % group_blocks;
  const u32 workers = blockDim.x / Worker::kThreads;
  u32* counter = counters + group * S::kCounterWords;

  if (slot == kNone) {
    slot = 0;
    start_fetch<S>(&slots[slot], links + group, threadIdx.x);
    run.load(blockIdx.x);
    finish_fetch();
    __syncthreads();
    run.store(threadIdx.x);
  }

  for (;;) {
    const Link& link = slots[slot];
    const u32 busy = link.busy;
    const u32 next = link.next;
    const u32 signals = link.signals;
    slot ^= 1;
    start_fetch<S>(&slots[slot], links + (next ? next : group), threadIdx.x);

    if (rank < busy) {
      // If there are enough registers, the task's record is loaded into them before the wait and not after it.
      const Task early = link.task;
      const Task& task = S::kEarlyArgs ? early : link.task;
      if (!S::kCluster && link.awaits) {
        const bool stuck =
            threadIdx.x == 0 && !await_count<S>(counter, (run.number - 1) * link.total + link.awaits, task.id);
        // The barrier passes on to the whole block what its first thread acquired.
        if (__syncthreads_or(stuck)) break;
      }
      const Size size = size_of<S>(task);
#pragma unroll 1
      for (u32 block = w.index * busy + rank; block < size.blocks; block += workers * busy) {
        run_block<Bodies>(task, w, block, size, tracer, WaitingTaker<S>{size.blocks});
        // The next block reuses the shared memory.
        if (may_use_shared<S>(task) && block + workers * busy < size.blocks) w.sync();
      }
    }

    finish_fetch();
    if (!next) break;
    // This barrier completes the fetch, and orders the block's writes before the release below.
    __syncthreads();
    if constexpr (S::kCluster) {
      if (signals) cluster_barrier(rank < busy && threadIdx.x < 32);
    } else if (signals && rank < busy && threadIdx.x == 0) {
      // The thread that will poll also signals, since polling any earlier would only slow the signals down.
      signal_counter(counter);
    }
  }
  tracer.leave();
}

// The kernel for a graph without loops.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_chain(const Link* links, u32* counters, u32 group_blocks, Run run) {
  u32 slot = kNone;
  run_chain<S, Bodies, Worker>(links, counters, group_blocks, run, slot);
}

}  // namespace dagbench
