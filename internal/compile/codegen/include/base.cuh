// Short integer types, the GPU's clock, and the PTX instructions that order memory between blocks.
#pragma once

#define DAG_INLINE __device__ __forceinline__

namespace dagbench {

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

// Constants are enumerators in these headers, because NVRTC would make a device variable of each constexpr constant.
enum : u32 { kNone = ~0u };       // the index that stands for no task, no counter, and so on
enum : u32 { kWholeWarp = ~0u };  // the mask of all 32 lanes

// Returns the GPU's global timer, in nanoseconds.
DAG_INLINE u64 now() {
  u64 ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
  return ns;
}

// Loads a word that another block may be writing. It orders no other access.
DAG_INLINE u32 load_relaxed(const u32* p) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
  return value;
}

// Loads a word. Later accesses of this thread see all that the word's writer released.
DAG_INLINE u32 load_acquire(const u32* p) {
  u32 value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
  return value;
}

// An atomic whose result is unused normally becomes a reduction, for which memory sends no reply. But the compiler
// makes no reductions in a kernel that has an acquiring fence anywhere, as __threadfence is. A body with many atomics
// then takes a quarter longer. So kernels that run bodies use only the two fences below.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define DAG_HAS_ONE_WAY_FENCES 1
#else
#define DAG_HAS_ONE_WAY_FENCES 0
#endif

template <class S>
constexpr bool kAcquiresByFence = DAG_HAS_ONE_WAY_FENCES == 1 && S::kMayAcquireByFence;

// Makes this thread's earlier load_relaxed of a word acquire: by a fence if the planner allows one, and otherwise by
// loading the word again.
template <class S>
DAG_INLINE void acquire_after_load(const u32* p) {
  if constexpr (kAcquiresByFence<S>) {
    asm volatile("fence.acquire.gpu;" ::: "memory");
  } else {
    load_acquire(p);
  }
}

// A thread that acquires one of this thread's later stores sees all that this thread has written or seen so far.
DAG_INLINE void fence_release() {
#if DAG_HAS_ONE_WAY_FENCES
  asm volatile("fence.release.gpu;" ::: "memory");
#else
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
}

// Stores a word. A thread that acquires it sees all that this thread had written or seen.
DAG_INLINE void store_release(u32* p, u32 value) {
  asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(p), "r"(value) : "memory");
}

// Counts one arrival, and returns whether it is the last of `expected`. The count then wraps to zero, ready for the
// next run. The release half of the atomic publishes the block's writes, provided that a barrier comes before the call.
// The acquire half lets the last arrival see what all the others wrote.
DAG_INLINE bool arrive_is_last(u32* arrivals, u32 expected) {
  u32 before;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(arrivals), "r"(expected - 1)
               : "memory");
  return before == expected - 1;
}

}  // namespace dagbench
