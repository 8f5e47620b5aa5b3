// Ordinary kernels, which run one task (run_task) or a grid of many tasks (run_grid), and then exit.
#pragma once
#include "bodies.cuh"
#include "loop.cuh"

namespace dagbench {

// How a kernel takes part in programmatic dependent launch (PDL).
enum : u32 {
  kNoOverlap,       // it starts after the kernels before it have ended
  kWaitAndRelease,  // it may start early, and it lets the next kernel start early
  kWaitOnly,        // it may start early, but it releases the next kernel only by ending
  kOverlapMask,
};

// A kernel's last argument is its gate, whose low bits are one of the modes above. If the launch was issued ahead of
// its loop's test, the other bits are the address of that Loop. They share a word because parameters of more than 32
// bytes cost the host another 0.25 us per launch.
DAG_INLINE u32 overlap_of(u64 gate) { return gate & kOverlapMask; }

// With PDL, waits until the earlier kernels have ended and their writes are visible. Only then does it let the next
// kernel start, so that at most one grid per stream occupies SMs while it waits. `first` is a record to prefetch
// meanwhile, or null.
template <class S>
DAG_INLINE void await_earlier_kernels(u32 overlap, const Task* first) {
  if constexpr (S::kOverlap) {
    if (overlap == kNoOverlap) return;
    // No kernel writes the records, so it is safe to fetch them before the wait.
    if (first) asm volatile("prefetch.global.L1 [%0];" ::"l"(first));
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (overlap == kWaitAndRelease) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
  }
}

// Returns whether this launch was issued ahead, for an iteration that its loop turned out not to run.
template <class S>
DAG_INLINE bool loop_has_ended(u64 gate) {
  const Loop* loop = reinterpret_cast<const Loop*>(gate - overlap_of(gate));
  return S::kAhead && loop && !loop->iteration;
}

// Runs one task. Unless kStored is set, the record is the kernel's parameter, so the task's arguments cost neither a
// load nor registers.
template <class S, class Bodies, class Worker, bool kStored = false>
DAG_INLINE void run_task(const Task& task, u64 gate) {
  const u64 arrival = threadIdx.x < 32 ? arrival_time<S>() : 0;
  Worker w;
  w.task_barrier = 0;  // nothing else uses barrier 0 here, and an SM has a limited number of barriers
  Tracer<S, Worker> tracer(w, arrival);
  await_earlier_kernels<S>(overlap_of(gate), kStored ? &task : nullptr);
  if (loop_has_ended<S>(gate)) return;

  // A CUDA graph cannot size a grid at run time, so there a device-sized task gets its maximum number of blocks.
  const Size size = size_of<S>(task);
  if (S::kDeviceSized && blockIdx.x >= size.blocks) return tracer.leave();
  run_block<Bodies>(task, w, blockIdx.x, size, tracer, GenerationTaker{blockIdx.x, size.blocks});
}

// Runs one task of many short blocks on a grid of few, whose workers take its blocks in rotation. The hardware would
// take longer to start those blocks than they take to run.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_packed_task(const Task& task, u64 gate) {
  struct Rotation {
    DAG_INLINE u32 stride() const { return gridDim.x * (blockDim.x / Worker::kThreads); }
    DAG_INLINE bool has_shared() const { return Worker::kShared > 0 || !Worker::kPacked; }
  };
  const u64 arrival = arrival_time<S>();
  Worker w = Worker::uniform();
  w.task_barrier = w.index % 16;  // a body that uses it has at most 16 workers per block
  Tracer<S, Worker> tracer(w, arrival);
  await_earlier_kernels<S>(overlap_of(gate), nullptr);
  if (loop_has_ended<S>(gate) || w.block() >= task.blocks) return;
  run_rotation<Bodies>(task, w, w.block(), Rotation{}, {task.blocks, task.blocks}, tracer, GenerationTaker{0, 0});
}

// The record of a lifted task, followed by the kWords arguments that it is too short for, if any. As a kernel's
// parameter, it gives the body its arguments as cheaply as the original kernel had them.
template <u32 kWords>
struct alignas(16) LiftedTask {
  u64 words[sizeof(Task) / 8 + kWords];
};

// Runs one lifted task, with run_packed_task if kPacked is set.
template <class S, class Bodies, class Worker, bool kPacked = false, u32 kWords>
DAG_INLINE void run_lifted_task(const LiftedTask<kWords>& lifted, u64 gate) {
  if constexpr (S::kOverlap) {
    // This brings the parameter into the constant cache before the wait. The sleep only keeps the loads.
    constexpr u32 kWordsPerLine = 8;
    u32 all = kNone;
#pragma unroll
    for (u32 i = 0; i < sizeof(lifted) / 8; i += kWordsPerLine) all &= u32(lifted.words[i]);
    if (all == kNone) __nanosleep(0);
  }
  Task task = reinterpret_cast<const Task&>(lifted);
  task.long_args = lifted.words + sizeof(Task) / 8;
  if constexpr (kPacked) {
    run_packed_task<S, Bodies, Worker>(task, gate);
  } else {
    run_task<S, Bodies, Worker>(task, gate);
  }
}

template <class S, class Bodies, class Worker, u32 kWords>
DAG_INLINE void run_packed_lifted_task(const LiftedTask<kWords>& lifted, u64 gate) {
  run_lifted_task<S, Bodies, Worker, true>(lifted, gate);
}

// Runs one task whose record is in global memory.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_stored_task(const Task* task, u64 gate) {
  run_task<S, Bodies, Worker, true>(*task, gate);
}

// Tasks that run back to back in the same blocks of a grid. Only a chain of one block can have more than one task.
struct alignas(16) Chain {
  u32 first;  // the index of its first task among the grid's records
  u32 tasks;  // how many it has
  u32 block;  // its first block in the grid
};

enum : u32 { kSectorBytes = 32 };
enum : u32 { kRecordsPerWarpLoad = 32 * kSectorBytes / sizeof(Task) };

// Brings the next records of a chain into L1, one sector per lane, so that the chain waits for L2 once and not once per
// task. `length` is the number of tasks that remain.
DAG_INLINE void preload_records(const Task* tasks, u32 length, u32 lane) {
  const u32 offset = min(lane * kSectorBytes, length * u32(sizeof(Task)) - kSectorBytes);
  // The sleep is there only so that the compiler does not remove the load.
  if (reinterpret_cast<const u32*>(tasks)[offset / 4] == kNone) __nanosleep(0);
}

// The work of one block of a grid. It holds an index, because the compiler would not know that a pointer from here is
// to global memory, or that what is read through it is the same for all threads.
struct GridBlock {
  u32 first;   // the index of its chain's first task among the grid's records
  u32 length;  // the number of tasks in that chain
  u32 block;   // its block within the first task
};

// Returns the work of a block in a grid of `count` chains. If `chains` is null, the grid is either one task or `count`
// one-block tasks. `one_block_each` may be set if every chain has one block, which saves a search.
template <class S>
DAG_INLINE GridBlock locate_block(const Chain* chains, u32 count, u32 grid_block, bool one_block_each) {
  if (!chains) return count == 1 ? GridBlock{0, 1, grid_block} : GridBlock{grid_block, 1, 0};
  u32 lo = grid_block;
  if (!one_block_each) {
    lo = 0;
    for (u32 hi = count; hi - lo > 1;) {
      const u32 middle = (lo + hi) / 2;
      (chains[middle].block <= grid_block ? lo : hi) = middle;
    }
  }
  const Chain chain = chains[lo];
  return {chain.first, S::kChains ? chain.tasks : 1, grid_block - chain.block};
}

// Runs a grid of `count` chains, as locate_block describes them. A packed grid may have more workers than it needs.
// Unless kStored is set, the records are among the kernel's parameters, and need no prefetching.
template <class S, class Bodies, class Worker, bool kStored = true>
DAG_INLINE void run_grid(const Task* tasks, const Chain* chains, u32 count, u64 gate) {
  const u64 arrival = arrival_time<S>();
  Worker w = Worker::uniform();

  if (Worker::kPacked && !chains && count > 1 && w.block() >= count) return;
  const GridBlock own = locate_block<S>(chains, count, w.block(), !Worker::kPacked && count == gridDim.x);
  const u32 block = own.block;
  u32 length = S::kChains ? own.length : 1;
  tasks += own.first;

  if (S::kTraced && length == 1) w.warps = tasks->threads / 32;
  Tracer<S, Worker> tracer(w, arrival);
  await_earlier_kernels<S>(overlap_of(gate), kStored ? tasks : nullptr);
  if (loop_has_ended<S>(gate)) return;

  // A device-sized task may have been given its maximum number of blocks.
  const Size size = size_of<S>(*tasks);
  if ((S::kDeviceSized || Worker::kPacked) && block >= size.blocks) return tracer.leave();
  for (u32 done = 0;; done++) {
    if (kStored && length > 1 && done % kRecordsPerWarpLoad == 0) preload_records(tasks, length, w.thread % 32);
    run_block<Bodies>(*tasks, w, block, size, tracer, GenerationTaker{block, size.blocks});
    length--;
    if (length == 0) return;
    w.sync();  // lets the next task see what this task wrote
    tasks++;
  }
}

// The records of a grid of a few tasks, as one parameter of its kernel. It may have fewer chains than tasks.
template <u32 kTasks>
struct SmallGrid {
  Task tasks[kTasks];
  Chain chains[kTasks];
};

template <class S, class Bodies, class Worker, u32 kTasks>
DAG_INLINE void run_small_grid(const SmallGrid<kTasks>& grid, u32 count, u64 gate) {
  run_grid<S, Bodies, Worker, false>(grid.tasks, grid.chains, count, gate);
}

}  // namespace dagbench
