// mode=chains: a group of blocks goes through one list of tasks, and each task's blocks are distributed round-robin
// over the workers of some of those blocks. Nothing is claimed, and only whole blocks wait and signal, so a task of
// many blocks starts and ends as cheaply as a task of one block. A block divides itself into workers anew for each
// task.
//
// Every warp runs the loop in run_chain for every task, so each instruction in it counts. So does each register that is
// live while a body runs, which is why the loop reads the link's fields again afterwards.
#pragma once
#include "resident.cuh"

namespace dagbench {

enum : u32 { kLastBit = 1u << 31 };

// A link is one task of a list. The table starts with the first link of each block group. The other links of a group
// are consecutive.
struct alignas(16) Link {
  Task task;
  u16 first, busy;          // the blocks that have work: `busy` of them, from that index in the grid
  u16 reciprocal;           // 1024 divided by the warps per worker, rounded up
  unsigned char workers;    // per block
  unsigned char next_argc;  // the number of next_args
  u32 shared;               // the bytes of shared memory per worker
  u32 next;                 // the index of the next link; after the last link, that of the first, with kLastBit
  u32 wait_count;
  // The counter that the busy blocks signal afterwards, or kNone. In a cluster, it is the number of blocks that have
  // writes to release at the barrier after the link, or kNone for no barrier.
  u32 signal;
  const u64* next_args;  // the long_args of the next link's task
  WaitList waits;
};

// A link in shared memory. If S::kStagedArgs is set, its task's long_args are there too. Two of these alternate, and
// their alignment lets the address of one give that of the other.
enum : u32 { kStagedLinkBytes = 512 };
struct StagedLink : Link {
  u64 long_args[(kStagedLinkBytes - sizeof(Link)) / 8];

  DAG_INLINE StagedLink* other() const {
    return static_cast<StagedLink*>(__cvta_shared_to_generic(u32(__cvta_generic_to_shared(this)) ^ kStagedLinkBytes));
  }

  // Starts copying that many arguments.
  DAG_INLINE void start_args(const u64* args, u32 count) {
    if (2 * threadIdx.x >= count) return;
    start_copy(reinterpret_cast<uint4*>(long_args) + threadIdx.x, reinterpret_cast<const uint4*>(args) + threadIdx.x);
  }
};

// A worker (see worker.cuh) that has exactly the threads of one link's task, and one of the block's barriers. The block
// traces its own residency, so the worker has none.
template <class S, class Largest>
struct LinkWorker {
  enum : u32 { kMaxPerBlock = 15 };
  enum : u32 { warps = 0 };

  u32 index, thread, task_barrier;
  u32 shared_offset;
  const StagedLink& link;

  DAG_INLINE LinkWorker(const StagedLink& link) : link(link) {
    if (S::kOneBlockSize && !Largest::kPacked) {
      index = 0;
    } else {
      // The shuffle tells the compiler that the index is the same across the warp.
      const u32 warp = __shfl_sync(kWholeWarp, threadIdx.x / 32, 0);
      index = S::kOneBlockSize ? warp / (Largest::kThreads / 32) : warp * link.reciprocal / 1024;
    }
    thread = threadIdx.x - index * (S::kOneBlockSize ? u32(Largest::kThreads) : link.task.threads);
    task_barrier = index + 1;
    shared_offset = index * link.shared;
  }

  DAG_INLINE unsigned char* shared() const { return dynamic_shared + shared_offset; }

  DAG_INLINE const u64* long_args(const Task& t) const { return S::kStagedArgs ? link.long_args : t.long_args; }

  DAG_INLINE void sync_task(u32 threads) const {
    asm volatile("bar.sync %0, %1;" ::"r"(task_barrier), "r"(threads) : "memory");
  }
};

// Runs this block's part of a link, once its predecessors have ended. Returns false if the wait for them gave up.
// Largest is the Worker of the task with the largest blocks.
template <class S, class Bodies, class Largest>
DAG_INLINE bool run_link(const StagedLink& link, const u32* counters, u32 run) {
  struct Rotation {
    const Link& link;
    DAG_INLINE u32 stride() const { return link.workers * link.busy; }
    DAG_INLINE bool has_shared() const { return S::kUsesShared && link.shared; }
  };
  // All that does not depend on the predecessors comes before the wait. If there are enough registers, that includes
  // loading the link into them.
  const Link early = link;
  const Link& own = S::kEarlyArgs ? early : link;
  const Task& task = own.task;
  const LinkWorker<S, Largest> w(link);
  const u32 first = w.index < link.workers ? w.index * link.busy + (blockIdx.x - link.first) : kNone;
  if (!S::kCluster && link.wait_count) {
    const bool arrived = await_list<S, /*kEager=*/true>(link, link.wait_count, counters, run, threadIdx.x, blockDim.x);
    if (__syncthreads_or(!arrived)) return false;
  }

  const Size size = size_of<S>(task);
  Tracer<S, LinkWorker<S, Largest>> tracer(w, 0);
  if (first < size.blocks)
    run_rotation<Bodies>(task, w, first, Rotation{own}, size, tracer, WaitingTaker<S>{size.blocks});
  return true;
}

// Runs the list of this block's group. A link waits for its predecessors' counters, unless the group is a cluster.
//
// `current` is the link in shared memory that runs next, and is null before the first call. The last link
// fetches the first link again, so that the next iteration of a loop can start without a fetch.
template <class S, class Bodies, class Largest>
DAG_INLINE void run_chain(const Link* links, u32* counters, u32 group_blocks, Run run, StagedLink*& current) {
  __shared__ __align__(2 * kStagedLinkBytes) StagedLink staged[2];

  if (!current) {
    current = staged;
    const Link* first = links + blockIdx.x / group_blocks;
    start_fetch<S, Link>(current, first, threadIdx.x);
    if (S::kStagedArgs && first->task.long_args) current->start_args(first->task.long_args, first->task.argc);
    run.load(blockIdx.x);
    finish_fetch();
    __syncthreads();
    run.store(threadIdx.x);
  }

  for (;;) {
    __builtin_assume(__isShared(current));
    const StagedLink& link = *current;
    const auto has_work = [&] { return blockIdx.x - link.first < link.busy; };
    start_fetch<S, Link>(link.other(), links + (link.next & ~kLastBit), threadIdx.x);
    if (S::kStagedArgs) link.other()->start_args(link.next_args, link.next_argc);

    if (has_work() && !run_link<S, Bodies, Largest>(link, counters, run.number)) break;

    finish_fetch();
    current = link.other();
    // These are copies, since the next fetch may overwrite the link once the barrier has been passed.
    const bool last = link.next & kLastBit;
    const u32 signal = S::kCluster || has_work() ? link.signal : kNone;
    // This barrier completes the fetch, and orders the block's writes before the release below.
    __syncthreads();
    if constexpr (S::kCluster) {
      if (signal != kNone) cluster_barrier(blockIdx.x % group_blocks < signal && threadIdx.x < 32);
    } else if (signal != kNone && threadIdx.x == 0) {
      // The thread that will poll also signals, since polling any earlier would only slow the signals down.
      signal_counter(counters + signal);
    }
    // If the loop ended with the branch above, the compiler would take its warps to have diverged. Every barrier and
    // shuffle of every body would then get a slow path.
    if (last) break;
  }
}

// Records the time for which a block of mode=chains is resident, from its construction until leave.
template <class S>
struct Residency {
  DAG_INLINE Residency() {
    if (S::kTraced && threadIdx.x == 0) arrival() = now();
  }

  DAG_INLINE void leave() const {
    if (S::kTraced && threadIdx.x == 0) Tracer<S, Worker<32>>({}, arrival()).leave();
  }

  // The time is in shared memory, since registers are scarce.
  static DAG_INLINE u64& arrival() {
    __shared__ u64 time;
    return time;
  }
};

// The kernel for a graph without loops.
template <class S, class Bodies, class Largest>
DAG_INLINE void run_chain(const Link* links, u32* counters, u32 group_blocks, Run run) {
  const Residency<S> residency;
  StagedLink* current = nullptr;
  run_chain<S, Bodies, Largest>(links, counters, group_blocks, run, current);
  residency.leave();
}

}  // namespace dagbench
