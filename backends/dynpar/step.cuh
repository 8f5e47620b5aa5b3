// The children of mode=ahead. ahead.cuh launches them, and explains why they cannot deadlock.
//
// Children start in any order, so a block does not run the step that its child was launched for. It draws a ticket from
// a counter, and the ticket names a step and one share of that step's blocks. The block then waits until every ticket
// of the earlier steps has finished.
#pragma once
#include "levels.cuh"
#include "wait.cuh"

namespace dagbench {

enum : u32 { kInStream = kNone };  // the group of the steps that are launched into the parent's stream

// A grid, as mode=ahead runs it. Steps are numbered like the grids of levels.cuh. A stretch is a run of consecutive
// steps that the parent can launch without waiting for any result. Its last few steps may repeat.
struct alignas(16) Step {
  Grid grid;     // its threads and shared are those of a hardware block, and its blocks are those of its tasks
  u32 ticket;    // its first ticket, counted from the start of the stretch
  u32 shares;    // its tickets, which are the blocks of its child. A user's kernel has none.
  u32 before;    // the shares of the step before it, or the larger number if two steps lead to it
  u32 group;     // equal for steps whose children are alike in all but their number of blocks, or kInStream
  u32 last;      // the last step of its stretch
  u32 repeat;    // the step that follows `last` if the stretch repeats, or kNone
  u32 expected;  // if its last block runs the loop test grid.next, the outcome that the parent launches for; or kNone
  u32 window;    // how many tickets of repetitions the parent may launch beyond those that have finished
};

// What a child needs to turn a ticket into a step.
struct Stretch {
  const Step* steps;  // the whole table
  u32 first, last;    // the range of steps that this round can reach
  u32 base;           // the ticket with which this round began
  u32 repeat_ticket;  // the first ticket of the steps that repeat
  u32 period;         // their number of tickets, or 0 if no steps repeat
};

enum : u32 { kStopped = 1u << 31 };

// The counters of the current round. Those that are polled or updated often have their own cache lines.
struct Round {
  alignas(128) u32 drawn;     // the tickets that blocks have drawn
  alignas(128) u32 finished;  // the tickets that have finished, plus kStopped if the rest must not run
  alignas(128) u32 arrivals;  // counts the finished blocks of a step whose last block has more to do
  u32 resume;                 // with kStopped, the target at which the run continues
  u32 leaders;                // counts the blocks of lead_stretch that have started
};

struct Ahead {
  const Step* steps;
  Loop* loops;
};

extern "C" {
__device__ Ahead dagbench_ahead;
__device__ Round dagbench_round;
}

// Ends the round early. The blocks that are waiting, or have yet to start, exit without running anything.
DAG_INLINE void stop_round(u32 resume) {
  dagbench_round.resume = resume;
  asm volatile("red.release.gpu.global.or.b32 [%0], %1;" ::"l"(&dagbench_round.finished), "r"(kStopped) : "memory");
}

// The Taker (see family.cuh) of a task that spawns. Its step repeats without a barrier until the family is done, and
// each worker runs at most S::kSpawnedPerWorker of the family's blocks.
template <class S>
struct AheadTaker {
  const u32& next_target;
  u32 taken = 0;

  DAG_INLINE bool next(Family& f, u32 task, bool first, Spawned& out) {
    const bool takes = taken < S::kSpawnedPerWorker;
    const u32 position = takes ? atomicAdd(&f.head, 1) : 0;
    taken++;
    if (!first && count_ended_block(f)) stop_round(next_target);
    return takes && await_position<S>(f, task, position, out);
  }
};

// What a block's ticket stands for.
struct Assignment {
  Step step;
  u32 share;
  u32 earlier;  // the number of this round's tickets that must finish before it may run, or kNoWait
};
enum : u32 { kNoWait = kNone };

// Draws a ticket, and finds its step. The block's first warp calls this, and each lane checks one step. The search
// starts around `launched_for`, since children start in nearly the order of their launches.
template <class S>
DAG_INLINE void draw_ticket(const Stretch& stretch, u32 launched_for, Assignment& out) {
  const u32 lane = threadIdx.x;
  const auto candidate = [&](int centre) {
    return stretch.steps + min(max(centre - 16 + int(lane), int(stretch.first)), int(stretch.last));
  };
  const auto range_of = [](const Step* step) { return *reinterpret_cast<const uint2*>(&step->ticket); };

  int centre = launched_for;
  const u32 own = lane == 0 ? atomicAdd(&dagbench_round.drawn, 1) : 0;
  uint2 range = range_of(candidate(centre));  // this load overlaps the atomic
  const u32 drawn = __shfl_sync(kWholeWarp, own, 0);

  u32 ticket = stretch.base + drawn;
  if (S::kLoops && stretch.period && ticket > stretch.repeat_ticket) {
    ticket = stretch.repeat_ticket + (ticket - stretch.repeat_ticket) % stretch.period;
  }
  u32 holders;
  for (;;) {
    holders = __ballot_sync(kWholeWarp, ticket - range.x < range.y);
    if (holders) break;
    centre += ticket < __shfl_sync(kWholeWarp, range.x, 0) ? -32 : 32;
    range = range_of(candidate(centre));
  }

  if (lane != __ffs(holders) - 1) return;
  out.step = *candidate(centre);
  out.share = ticket - range.x;
  // The repetitions of a task that spawns do not wait for each other.
  out.earlier = S::kSpawns && out.step.grid.spawns ? range.x - stretch.base : drawn - out.share;
}

// Waits until that many tickets have finished, and acquires what their blocks wrote. Returns false if the block must
// not run. `before` is Step::before. The timeout starts anew whenever a ticket finishes.
template <class S>
DAG_INLINE bool await_tickets(u32 earlier, u32 before, u32 task) {
  constexpr u32 kNapNs = 200;
  Timeout<S> timeout;
  u32 previous = 0;
  for (;;) {
    // The polls do not acquire, since that empties the SM's L1 cache, which the running blocks need.
    const u32 finished = load_relaxed(&dagbench_round.finished);
    if (finished >= earlier) {
      acquire_after_load<S>(&dagbench_round.finished);
      return !(finished & kStopped);
    }
    if (finished != previous) timeout = {};
    previous = finished;
    if (timeout.expired(task)) return false;
    // A block that is over a step away polls less often, or it would slow down the counter.
    if (earlier - finished > before) __nanosleep(kNapNs);
  }
}

// Counts a share as finished. One thread calls this, after a barrier. If `arrivals` is not zero, that many calls count
// together, and the last of them first runs the step's loop test, if it has one.
template <class S>
DAG_INLINE void finish_share(const Step& step, u32 arrivals) {
  if (!arrivals) return signal_counter(&dagbench_round.finished);
  if (!arrive_is_last(&dagbench_round.arrivals, arrivals)) return;
  if (S::kLoops && step.expected != kNone) {
    const u32 target = follow_tests<S>(dagbench_ahead.loops, step.grid.next);
    if (target != step.expected) return stop_round(target);
  }
  signal_counter(&dagbench_round.finished, step.shares);
}

// A worker (see worker.cuh) that copies its task's long_args to shared memory, unless S::kStagedArgs is zero. It can do
// that while it waits, and the body then need not load them after the wait.
template <class S, class Worker>
struct StagingWorker : Worker {
  DAG_INLINE u64* staged() const {
    __shared__ __align__(16) u64 words[Worker::kMaxPerBlock][S::kStagedArgs ? S::kStagedArgs : 1];
    return words[this->index];
  }

  DAG_INLINE const u64* long_args(const Task& t) const { return S::kStagedArgs ? staged() : t.long_args; }

  // The worker's first warp calls this, and a barrier must follow.
  DAG_INLINE void stage_args(const Task& t) const {
    if (!S::kStagedArgs) return;
    const u32 argc = t.argc;
    const u64* args = t.long_args;
    if (args && this->thread < argc) staged()[this->thread] = args[this->thread];
  }
};

// Waits for the earlier steps, and runs one share of a step: every n-th of its blocks, where n is its number of
// workers. The whole block calls this. Returns false if the round has stopped, or the run has failed.
template <class S, class Bodies, class Worker>
DAG_INLINE bool run_share(const Assignment& assigned, u64 arrival) {
  // The current record is in shared memory, where an acquiring load cannot evict it and its address takes no register.
  __shared__ Task records[Worker::kMaxPerBlock];
  const Step& step = assigned.step;
  const Grid& g = step.grid;
  const StagingWorker<S, Worker> w{Worker::uniform()};
  Tracer<S, StagingWorker<S, Worker>> tracer(w, arrival);
  Task& task = records[w.index];
  const auto locate = [&](u32 block) { return locate_block<S>(g.chains, g.count, block, g.count == g.blocks); };
  const auto fetch = [&](const GridBlock& own) {
    if (w.thread >= 32) return;
    if (w.thread < sizeof(Task) / 16) {
      reinterpret_cast<uint4*>(&task)[w.thread] = reinterpret_cast<const uint4*>(g.tasks + own.first)[w.thread];
    }
    w.stage_args(g.tasks[own.first]);
    if (S::kChains && own.length % kRecordsPerWarpLoad == 0) preload_records(g.tasks + own.first, own.length, w.thread);
  };

  u32 grid_block = assigned.share + w.index * step.shares;
  GridBlock own = locate(min(grid_block, g.blocks - 1));
  fetch(own);
  // The last thread waits, since the first warp is busy with the record. The barrier passes on to the whole block what
  // that thread has acquired, and the records.
  const bool waits = threadIdx.x == blockDim.x - 1 && assigned.earlier != kNoWait;
  if (__syncthreads_or(waits && !await_tickets<S>(assigned.earlier, step.before, g.task))) {
    tracer.leave();
    return false;
  }

  while (grid_block < g.blocks) {
    const Size size = size_of<S>(task);
    if (!S::kDeviceSized || own.block < size.blocks || (S::kSpawns && task.spawns)) {
      run_block<Bodies>(task, w, own.block, size, tracer, AheadTaker<S>{g.next});
    } else if (g.count == 1) {
      break;  // the task needs no further block either
    }

    const bool chain_continues = S::kChains && own.length > 1;
    if (chain_continues) {
      own = {own.first + 1, own.length - 1, 0};
    } else {
      grid_block += step.shares * Worker::kMaxPerBlock;
      if (grid_block >= g.blocks) break;
      own = locate(grid_block);
    }
    if (chain_continues || g.count > 1) {
      w.sync();  // ends the reads of the record, and lets the next task of a chain see what this task wrote
      fetch(own);
      w.sync();
    } else if (S::kUsesShared) {
      w.sync();  // the next block reuses the shared memory
    }
  }
  tracer.leave();
  __syncthreads();
  return true;
}

// The kernel of a child.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_step(Stretch stretch, u32 launched_for) {
  const u64 arrival = arrival_time<S>();
  __shared__ Assignment assigned;
  if (threadIdx.x < 32) draw_ticket<S>(stretch, launched_for, assigned);
  __syncthreads();
  const Step& step = assigned.step;
  if (run_share<S, Bodies, Worker>(assigned, arrival) && threadIdx.x == 0) {
    finish_share<S>(step, S::kLoops && step.expected != kNone ? step.shares : 0);
  }
}

}  // namespace dagbench
