// The resident kernel for a graph with loops. Each part of a segment between loop tests is a phase. The kernel runs one
// phase at a time, in the same way as its mode runs a whole segment, with a grid-wide barrier between phases. A target
// (see loop.cuh) numbers the phases.
#pragma once
#include "chains.cuh"
#include "loop.cuh"
#include "queue.cuh"
#include "static.cuh"

namespace dagbench {

enum Mode : u32 { kStaticMode, kQueueMode, kChainsMode };

struct alignas(16) Phase {
  // The arguments of run_list, run_queues or run_chain.
  void* table;
  void* counters;
  u32 group_blocks;

  u32 blocks;   // the number of blocks that take part
  u32 workers;  // the number of workers that take part, per block
  u32 next;     // the target after this phase
  u32 runs;     // how often it has run so far

  // The rest is set only if this phase is a whole iteration of a loop, which can then repeat without next_phase.
  u32 max_iterations;
  const u32* word;     // the loop's condition word, or null
  u32 task;            // the loop's ID
  u32 second_barrier;  // set if the next iteration could change the word before every block has read it
};

struct Control {
  Phase* phases;
  Loop* loops;
  u32 arrivals;                         // counts the blocks that have finished the phase
  alignas(128) u32 decisions;           // increases each time that `target` has been set
  u32 target;                           // the next phase, or kNone
  alignas(128) u32 iteration_arrivals;  // the counter of grid_barrier
};

// Waits for a counter that concerns the whole grid. In mode=chains the blocks arrive at about the same time.
template <class S>
DAG_INLINE bool await_grid(const u32* counter, u32 count) {
  return await_count<S, /*kEager=*/S::kMode == kChainsMode>(counter, count, kNone);
}

// The barrier between phases. It returns the next phase, or kNone, to every thread. `ended` is the phase that has just
// run `iterations` times, or kNone, and `target` is what follows it. The last block to arrive updates the counts,
// runs the loop tests and releases the result to the other blocks.
template <class S>
DAG_INLINE u32 next_phase(Control& c, u32 ended, u32 iterations, u32 target) {
  __shared__ u32 decided;
  __syncthreads();
  if (threadIdx.x == 0) {
    const u32 before = load_relaxed(&c.decisions);
    if (arrive_is_last(&c.arrivals, gridDim.x)) {
      if (ended != kNone) c.phases[ended].runs += iterations;
      if (iterations > 1) {
        // repeat_phase started those iterations without updating the loop's record.
        c.loops[target & ~kTestBit].iteration = iterations;
        c.loops[target & ~kTestBit].total_iterations += iterations - 1;
      }
      c.iteration_arrivals = 0;
      const u32 next = has_failed() ? kNone : follow_tests<S>(c.loops, target);
      decided = next;
      c.target = next;
      store_release(&c.decisions, before + 1);
    } else {
      decided = target != kNone && await_grid<S>(&c.decisions, before + 1) ? c.target : kNone;
    }
  }
  __syncthreads();
  return decided;
}

// A barrier for the grid, which is a single cluster if it uses clusters at all. Only the first thread of each block is
// sure to have passed it. `barriers` counts those passed in this phase. Returns false if the wait gave up.
template <class S>
DAG_INLINE bool grid_barrier(Control& c, u32& barriers) {
  if constexpr (S::kCluster) {
    cluster_barrier(threadIdx.x < 32);
  } else if (threadIdx.x == 0 && gridDim.x > 1) {
    signal_counter(&c.iteration_arrivals);
    barriers++;
    return await_grid<S>(&c.iteration_arrivals, barriers * gridDim.x);
  }
  return true;
}

// Returns whether a phase that is a whole iteration runs again. Every block reads the condition word for itself, which
// is much faster than next_phase.
template <class S>
DAG_INLINE bool repeat_phase(Control& c, const Phase& phase, u32 completed, u32& barriers) {
  // A list of mode=chains ends with this barrier.
  if (S::kMode != kChainsMode) __syncthreads();
  const bool passed = grid_barrier<S>(c, barriers);
  bool again = threadIdx.x == 0 && passed && ((!phase.word || load_relaxed(phase.word)) & !has_failed());
  if (again && blockIdx.x == 0) trace_test<S>(phase.task, completed, true);
  again = __syncthreads_or(again);
  // A trace needs the second barrier too, so that the test is logged before any span of the next iteration.
  if (again && (S::kTraced || phase.second_barrier)) again = __syncthreads_and(grid_barrier<S>(c, barriers));
  return again;
}

// Runs a segment, starting at a target.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_phases(Control* control, u32 target) {
  __shared__ Phase phase;
  const Residency<S> residency;
  if (is_test<S>(target)) target = next_phase<S>(*control, kNone, 0, target);
  while (target != kNone) {
    if (threadIdx.x == 0) phase = control->phases[target];
    __syncthreads();

    u32 iterations = 0;
    u32 barriers = 0;
    StagedLink* link = nullptr;
    do {
      iterations++;
      const u32 run = phase.runs + iterations;
      u32* counters = static_cast<u32*>(phase.counters);
      if constexpr (S::kMode == kQueueMode) {
        run_queues<S, Bodies, Worker>(static_cast<Queues*>(phase.table), run);
      } else if (blockIdx.x >= phase.blocks) {
        // This block has no work in this phase.
      } else if constexpr (S::kMode == kChainsMode) {
        run_chain<S, Bodies, Worker>(static_cast<Link*>(phase.table), counters, phase.group_blocks, run, link);
      } else if (Worker().index < phase.workers) {
        run_list<S, Bodies, Worker>(static_cast<Step*>(phase.table), counters, run, phase.blocks);
      }
    } while (iterations < phase.max_iterations && repeat_phase<S>(*control, phase, iterations, barriers));

    target = next_phase<S>(*control, target, iterations, phase.next);
  }
  if (S::kMode == kChainsMode) residency.leave();
}

}  // namespace dagbench
