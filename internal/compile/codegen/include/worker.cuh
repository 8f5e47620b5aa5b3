// A worker is the threads that run one block of a task. It is either a whole hardware block or, in a "packed" kernel,
// one of several equal parts of a block. Each part has its own shared memory and two of the block's 16 barriers.
#pragma once
#include "task.cuh"

namespace dagbench {

extern __shared__ __align__(16) unsigned char dynamic_shared[];

// A block holds up to kMaxPerBlock workers, each with kThreads threads and kShared bytes of dynamic shared memory.
template <u32 kThreads_, u32 kShared_ = 0, u32 kMaxPerBlock_ = 1>
struct Worker {
  enum : u32 { kThreads = kThreads_, kShared = kShared_, kMaxPerBlock = kMaxPerBlock_ };
  enum : bool { kPacked = kMaxPerBlock > 1 };

  u32 index = kPacked ? threadIdx.x / kThreads : 0;    // of the worker in its block
  u32 thread = threadIdx.x - index * kThreads;         // of this thread in the worker
  u32 warps = (kPacked ? kThreads : blockDim.x) / 32;  // the warps that a task keeps resident, for the trace
  u32 task_barrier = 2 * index + 1;                    // apart from barrier(), since a task may use fewer threads

  // Returns this thread's worker, with an index that the compiler knows to be the same across the warp. Branches on the
  // worker's records then cannot diverge. Whole warps must call it.
  static DAG_INLINE Worker uniform() { return {kPacked ? __shfl_sync(kWholeWarp, threadIdx.x / kThreads, 0) : 0}; }

  DAG_INLINE unsigned char* shared() const { return dynamic_shared + index * kShared; }

  // Returns where the worker reads the arguments of a task that has too many for its record.
  DAG_INLINE const u64* long_args(const Task& t) const { return t.long_args; }

  // Returns the worker's index in the grid, which is the block of a task that it runs.
  DAG_INLINE u32 block() const { return kPacked ? blockIdx.x * (blockDim.x / kThreads) + index : blockIdx.x; }

  // Returns the number of the worker's own barrier. In a packed kernel, barrier 0 stays free for __syncthreads unless
  // the block has eight workers.
  DAG_INLINE u32 barrier() const { return kPacked ? (2 * index + 2) % 16 : 0; }

  // A barrier for all the worker's threads.
  DAG_INLINE void sync() const {
    if (!kPacked) return __syncthreads();
    if (kThreads == 32) return __syncwarp();
    asm volatile("bar.sync %0, %1;" ::"r"(barrier()), "n"(kThreads_) : "memory");
  }

  // A barrier for the threads that run a task. Unless they are one warp, it is the same barrier as Ctx::sync.
  DAG_INLINE void sync_task(u32 threads) const {
    if (kThreads == 32) return __syncwarp();
    asm volatile("bar.sync %0, %1;" ::"r"(task_barrier), "r"(threads) : "memory");
  }

  // The worker's __syncthreads_or: a barrier that returns whether any thread passed true.
  DAG_INLINE bool sync_or(bool flag) const {
    u32 raised;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.or.pred p, %2, %3, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(raised)
                 : "r"(u32(flag)), "r"(barrier()), "n"(kThreads_)
                 : "memory");
    return raised;
  }
};

}  // namespace dagbench
