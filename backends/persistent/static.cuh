// mode=static: each worker runs a list of steps that the host scheduled, and workers synchronise through counters.
//
// Workers in lockstep have no counters. They are all in one block or one cluster, and pass its barrier between levels.
//
// Every warp runs the loop in run_list for every task, so each instruction in it counts.
#pragma once
#include "resident.cuh"

namespace dagbench {

// A stretch is consecutive steps of one batch, with no waits or signals between them. Its first step holds this record,
// which takes one load to read.
struct alignas(16) Stretch {
  u32 next;    // if the stretch starts a batch and another batch follows, the index of that batch's first step; else 0
  u16 steps;   // how many it has
  u16 last;    // set if it ends the list
  u32 waits;   // the number of waits before it; in lockstep, the number of barriers before it
  u32 signal;  // the counter to signal after it, or kNone; in lockstep, the number of barriers after it
};

// A step is a share of a task, with the synchronisation around it.
struct alignas(16) Step {
  Task task;
  Share share;
  Stretch stretch;
  WaitList waits;
};

// Steps are fetched a batch at a time and one batch ahead, since a fetch takes longer than a short-running task. The
// table starts with the first batch of each worker, in the order of their numbers.
template <class S>
struct Batch {
  Step steps[S::kBatchSteps];
};

// Lockstep: passes the block's or the cluster's barrier `count` times. Workers that have exited count as arrived.
template <class S, class Worker>
DAG_INLINE void pass_barriers(u32 count, const Worker& w) {
#pragma unroll 1
  for (; count > 0; count--) {
    if constexpr (S::kCluster) {
      cluster_barrier(w.thread < 32);
    } else {
      __syncthreads();
    }
  }
}

// Runs this worker's list. `blocks` is the number of blocks that the lists were made for.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_list(const Step* steps, u32* counters, Run run, u32 blocks = gridDim.x) {
  __shared__ Batch<S> batches[Worker::kMaxPerBlock][2];
  const Worker w = Worker::uniform();
  Tracer<S, Worker> tracer(w, arrival_time<S>());
  Batch<S>* const own = batches[w.index];
  const auto batch_at = [&](u32 step) { return reinterpret_cast<const Batch<S>*>(steps + step); };

  start_fetch<S>(own, batch_at(worker_number(w, blocks) * S::kBatchSteps), w.thread);
  run.load(worker_number(w, blocks));
  finish_fetch();
  w.sync();
  run.store(w.thread);
  if (!own->steps->stretch.steps) return tracer.leave();
  if constexpr (S::kLockstep) pass_barriers<S>(own->steps->stretch.waits, w);

  // The worker's two batches form a ring of steps. Each iteration runs the stretch that starts at `at`.
  const Step* const ring = reinterpret_cast<const Step*>(own);
  for (u32 at = 0;; at %= 2 * S::kBatchSteps) {
    // This is a copy, since the next fetch may overwrite the step once the last barrier below has been passed.
    const Stretch stretch = ring[at].stretch;
    if (stretch.next) start_fetch<S>(own + (at == 0), batch_at(stretch.next), w.thread);
    if (!S::kLockstep && stretch.waits) {
      if (w.sync_or(!await_list<S>(ring[at], stretch.waits, counters, run.number, w.thread, Worker::kThreads))) break;
    }

    const u32 end = at + stretch.steps;
#pragma unroll 1
    for (;;) {
      run_share<Bodies>(ring[at].task, ring[at].share, w, tracer);
      at++;
      if (at == end) break;
      w.sync();
    }
    if (at % S::kBatchSteps == 0) finish_fetch();
    w.sync();

    // The release publishes what the whole worker wrote before that barrier. It is slow, so the last warp makes it
    // while the first warp polls for the next step.
    if constexpr (S::kLockstep) {
      pass_barriers<S>(stretch.signal, w);
    } else if (stretch.signal != kNone && w.thread == Worker::kThreads - 1) {
      signal_counter(counters + stretch.signal);
    }
    if (stretch.last) break;
  }
  tracer.leave();
}

}  // namespace dagbench
