// A task's record and size, and how a kernel reports an error to the host. In all the headers, the template parameter S
// is the module's generated Settings.
#pragma once
#include "base.cuh"

// dagbench_fault points to the run's first error, which is in host memory so that the host sees it without a copy.
// dagbench_failed is the same news for kernels. Neither is __constant__, because each node of a CUDA graph costs a
// fifth more if its module has any such variable.
__device__ volatile unsigned long long* dagbench_fault;
__device__ unsigned dagbench_failed;

namespace dagbench {

enum : u32 { kInlineArgs = 9 };       // the arguments that fit in a Task
enum : u32 { kNestedThreads = 256 };  // the block size of every nested task

struct Family;
struct SpanSlot;

// A task's record. It is one cache line, so that the first load from it brings in the arguments too.
struct alignas(16) Task {
  u32 id;
  u16 body;     // the kNumber of its Body
  u16 threads;  // per block
  u32 extent;   // its blocks, or its items if it is nested; if it is device-sized, the maximum
  u32 argc;
  const u32* size;  // where a device-sized task's actual extent is, or null
  union {
    const u32* lengths;  // if it is nested: the length of each item's inner loop, or null if they are equal
    Family* family;      // if it spawns
    SpanSlot* slots;     // if has_slots is set: one per block (see trace.cuh)
  };
  union {
    u32 inner;     // if it is nested: the length of equal inner loops
    u32 reversed;  // if it is a lifted kernel: whether its last block comes first
  };
  u32 unit;  // unit and grain turn an extent into blocks, in size_of
  u16 grain;
  bool spawns;
  bool has_slots;
  u32 blocks;            // the blocks for `extent`; if it spawns, the number of its takers (see family.cuh)
  const u64* long_args;  // all the arguments, if there are more than kInlineArgs
  u64 args[kInlineArgs];
};

// The errors that a kernel can report. The host decodes them by number.
enum Fault : u32 {
  kTooLarge = 1,       // a device-sized task exceeds its maximum; the detail is the extent
  kLaunchFailed,       // a device-side launch failed; the detail is the cudaError_t
  kStuck,              // a wait timed out; the detail is the limit in milliseconds, if there is one
  kTooManyIterations,  // a loop would exceed its maximum
  kTooManySpawns,      // a task spawned more blocks than its maximum
};

// Packs an error into one word: 8 bits of Fault, 24 of the task's ID and 32 of detail.
DAG_INLINE u64 fault_word(Fault fault, u32 task, u32 detail) {
  return u64(fault) << 56 | u64(task & 0xffffff) << 32 | detail;
}

// Reports an error, unless the run already has one.
DAG_INLINE void fail(Fault fault, u32 task, u32 detail) {
  if (!atomicExch(&dagbench_failed, 1)) *dagbench_fault = fault_word(fault, task, detail);
}

DAG_INLINE bool has_failed() { return load_relaxed(&dagbench_failed); }

// A task's actual extent in this run, and the blocks that it takes.
struct Size {
  u32 extent;
  u32 blocks;
};

// Returns a task's size. For a device-sized task it is valid only once the predecessors are done, and an extent over
// the maximum fails the run and counts as zero. This is the device's version of plan.Spread.Blocks.
template <class S>
DAG_INLINE Size size_of(const Task& t) {
  if (!S::kDeviceSized || !t.size) return {t.extent, t.blocks};
  u32 n = *t.size;
  if (n > t.extent) {
    fail(kTooLarge, t.id, n);
    n = 0;
  }
  if (t.lengths) return {n, max((n + t.grain - 1) / t.grain, u32(min(u64(n) * t.unit, u64(S::kEnoughBlocks))))};
  return {n, u32((u64(n) * t.unit + t.grain - 1) / t.grain)};
}

}  // namespace dagbench
