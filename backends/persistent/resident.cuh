// What every mode of the resident kernel uses: run numbers, waits, prefetching of records, and running one worker's
// share of a task. The kernel packs several workers into one block, and not one worker per block, because that is how
// the planner knows which workers share an SM.
#pragma once
#include "bodies.cuh"
#include "wait.cuh"

namespace dagbench {

// Returns a worker's number in the plan. Consecutive numbers are in different blocks.
template <class Worker>
DAG_INLINE u32 worker_number(const Worker& w, u32 blocks) {
  return w.index * blocks + blockIdx.x;
}

// The number of the current run, counted from 1. Each worker keeps its own count of runs in device memory, so that the
// launch has the same arguments every time and can be replayed from a CUDA graph. Under run_phases, the caller gives
// the number instead.
struct Run {
  u32* counts = nullptr;
  u32 number = 0;

  DAG_INLINE Run(u32* counts) : counts(counts) {}
  DAG_INLINE Run(u32 number) : number(number) {}

  // Sets the number from that worker's count.
  DAG_INLINE void load(u32 worker) {
    if (counts) {
      counts += worker;
      number = *counts + 1;
    }
  }

  // Stores the number for the next run. Every thread that needs the number must have called load, before a barrier.
  DAG_INLINE void store(u32 thread) const {
    if (counts && thread == 0) *counts = number;
  }
};

// A counter only increases, by the same amount in every run. So a wait is for that amount times the run's number, and
// nothing needs resetting.
struct Wait {
  u32 counter;  // its offset among the counters, in words
  u32 signals;  // the signals that it gets per run
};

enum : u32 { kInlineWaits = 3 };

struct WaitList {
  const Wait* all;  // set if there are more than kInlineWaits
  Wait few[kInlineWaits];
};

// Waits for this thread's part of the `count` waits of a record, which has a task and a WaitList. After a barrier, all
// the threads see what the predecessors wrote. Returns false if this thread gave up. kEager is as for await_count.
template <class S, bool kEager = false, class Record>
DAG_INLINE bool await_list(const Record& record, u32 count, const u32* counters, u32 run, u32 thread, u32 threads) {
  const auto await = [&](Wait wait) {
    return await_count<S, kEager>(counters + wait.counter, wait.signals * run, record.task.id);
  };
  bool stuck = false;
  if (count <= kInlineWaits) {
    stuck = thread < count && !await(record.waits.few[thread]);
  } else {
    for (u32 i = thread; i < count && !stuck; i += threads) stuck = !await(record.waits.all[i]);
  }
  return !stuck;
}

// A barrier for a cluster. Afterwards the whole cluster sees what the releasing warps have written or, through a block
// barrier, seen. A release is slow, so callers let only a few warps make one.
DAG_INLINE void cluster_barrier(bool releasing) {
  if (releasing) {
    asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
  } else {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
}

// Starts copying 16 bytes into shared memory. In L1 they would be evicted by every acquiring load. They are complete
// after finish_fetch and a barrier.
DAG_INLINE void start_copy(uint4* to, const uint4* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(to))), "l"(from)
               : "memory");
#else
  *to = *from;
#endif
}

// Starts copying a record into shared memory, 16 bytes per thread, and prefetches a later record into L2.
template <class S, class Record>
DAG_INLINE void start_fetch(Record* to, const Record* from, u32 thread) {
  if (thread >= sizeof(Record) / 16) return;
  const uint4* source = reinterpret_cast<const uint4*>(from) + thread;
  start_copy(reinterpret_cast<uint4*>(to) + thread, source);
  asm volatile("prefetch.global.L2 [%0];" ::"l"(source + S::kPrefetchDistance * sizeof(Record) / 16));
}

// Waits for this thread's part of every start_copy.
DAG_INLINE void finish_fetch() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The resident kernel's Taker (see family.cuh). It claims the next position in the family's queue, and waits until that
// entry is ready or the family is done. It waits only for blocks that are running, so it is safe however few of the
// task's takers have started.
template <class S>
struct WaitingTaker {
  u32 takers;

  DAG_INLINE bool next(Family& f, u32 task, bool first, Spawned& out) const {
    const u32 position = atomicAdd(&f.head, 1);
    if (!first) count_ended_block(f);
    if (await_position<S>(f, task, position, out)) return true;
    if (arrive_is_last(&f.exited, takers)) reset_family(f);
    return false;
  }
};

// A share is one worker's part of a task.
struct alignas(16) Share {
  u32 first;    // the task's block that it runs first
  u32 workers;  // the number of workers that have a share of this task
  u32* ticket;  // the counter that assigns the task's remaining blocks
};

// Runs a share's first block, and then claims the task's remaining blocks one at a time, which balances unequal blocks.
template <class Bodies, class S, class Worker>
DAG_INLINE void run_share(const Task& t, const Share& share, const Worker& w, Tracer<S, Worker>& tracer) {
  if (!S::kWideTasks) return Bodies::run(t, w, 0, {1, 1}, tracer);

  // Two slots alternate, so that one barrier per block is enough.
  __shared__ u32 next_block[Worker::kMaxPerBlock][2];
  const Size size = size_of<S>(t);
  const bool has_remaining_blocks = size.blocks > share.workers;
  u32 block = share.first;
  for (u32 slot = 0; block < size.blocks; slot ^= 1) {
    // The ticket is taken before it is needed, to hide the atomic. Each block takes exactly one, so the counter wraps
    // to zero for the next run.
    u32 ticket;
    if (has_remaining_blocks && w.thread == 0) ticket = atomicInc(share.ticket, size.blocks - 1);
    run_block<Bodies>(t, w, block, size, tracer, WaitingTaker<S>{size.blocks});
    if (!has_remaining_blocks) return;
    if (w.thread == 0) next_block[w.index][slot] = share.workers + ticket;
    w.sync();
    block = next_block[w.index][slot];
  }
}

}  // namespace dagbench
