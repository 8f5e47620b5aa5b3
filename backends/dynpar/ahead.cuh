// The parent of mode=ahead. Like the parent of mode=ordered, it launches one child grid per level. But a launch
// occupies its thread for some 6 us, so here the 32 lanes of a warp each launch a child, long before it is needed, and
// the children order themselves by tickets (see step.cuh).
//
// CUDA promises nothing about the order in which fire-and-forget children start, or about how many blocks are resident
// together. The run relies on neither:
//
//  1. Any block can run the ticket that it draws. The parent launches a step of another group, whose kernel or block
//     differs, only once every earlier ticket has been drawn. So the blocks that may start next are all alike, and
//     exactly as many as the group's tickets that are left. Steps in the parent's stream need no such wait between
//     them, since the stream starts them one at a time.
//  2. No block waits for a block that has not started. It waits only for lower tickets, which running blocks hold. The
//     lowest unfinished ticket waits for nothing, so it finishes, even if only one block is resident at a time. A task
//     that spawns does the same with the positions in its queue.
//  3. The parent does not depend on its children starting while it runs. If they make no progress for
//     kPatienceNs, it ends the round.
//  4. The pending-launch pool cannot overflow. A round makes at most `budget` launches, and the next round is a tail
//     launch, which starts when they have all ended. No child launches anything, so the depth never grows.
//  5. Every wait of a child ends after S::kTimeoutMs without progress, or as soon as the run has failed.
//
// A user's kernel that is not lifted draws no ticket. It goes into the parent's stream, as do the steps on either side
// of it, and the planner puts no such kernel after a loop test in the same stretch.
//
// ahead_model_test.go checks this argument on a model that starts children in adversarial orders.
#pragma once
#include "step.cuh"

namespace dagbench {

enum : u32 { kPatienceNs = 10'000'000 };

// The generated kernel that calls launch_ahead.
extern "C" __global__ void dynpar_ahead(u64 target, u64 budget, u64 resumed);

// Resets the counters for a round that begins at a step, of which `drawn` tickets are taken. One thread calls this.
template <class S>
DAG_INLINE void reset_round(u32 start, u32 drawn) {
  dagbench_round.drawn = drawn;
  dagbench_round.finished = 0;
  if constexpr (S::kSpawns) {
    // A family's takers poll `done` until their round ends, so the next round that needs the family resets it.
    const Grid& last = dagbench_ahead.steps[dagbench_ahead.steps[start].last].grid;
    if (last.spawns && last.tasks->family->done) reset_family(*last.tasks->family);
  }
  // The other lanes' children must see these writes too.
  fence_release();
}

// Returns the Stretch of a round that begins at a step.
DAG_INLINE Stretch stretch_from(u32 start) {
  const Step* steps = dagbench_ahead.steps;
  const Step& first = steps[start];
  Stretch stretch{steps, min(start, first.repeat), first.last, first.ticket, 0, 0};
  if (first.repeat != kNone) {
    stretch.repeat_ticket = steps[first.repeat].ticket;
    stretch.period = steps[first.last].ticket + steps[first.last].shares - stretch.repeat_ticket;
  }
  return stretch;
}

// One of a round's launches.
struct Launch {
  u32 index;       // of its step, or kNone if the stretch has ended before it
  u32 repetition;  // how often the stretch has gone back to Step::repeat before it
};

// Returns the launch of the step that would have this index if the stretch's repetitions were unrolled.
DAG_INLINE Launch unrolled_launch(u32 index, u32 last, u32 repeat) {
  if (index <= last) return {index, 0};
  if (repeat == kNone) return {kNone, 0};
  const u32 length = last + 1 - repeat;
  return {repeat + (index - repeat) % length, (index - repeat) / length};
}

// Launches the children of the first `count` lanes, whose steps are all in one group.
template <class S>
DAG_INLINE void launch_steps(const Stretch& stretch, const Step& step, u32 index, u32 count) {
  struct Parameters {  // of run_step
    Stretch stretch;
    u32 launched_for;
  };
  const Grid& g = step.grid;
  void* buffer = nullptr;
  if (threadIdx.x < count && S::kLinked && g.call) {
    buffer = begin_call<S>(*g.call);
  } else if (threadIdx.x < count) {
    buffer = begin_launch<S>(g.kernel, step.shares, g.threads, g.shared, g.task);
    if (auto* parameters = static_cast<Parameters*>(buffer)) {
      parameters->stretch = stretch;
      parameters->launched_for = index;
    }
  }

  // Only the second halves of the launches into a stream must be made one after another.
  const bool in_stream = __shfl_sync(kWholeWarp, step.group, 0) == kInStream;
  const cudaStream_t stream = in_stream ? cudaStream_t(0) : cudaStreamFireAndForget;
  for (u32 lane = 0; lane < (in_stream ? count : 1); lane++) {
    if (!in_stream || threadIdx.x == lane) end_launch(buffer, stream, g.task);
    __syncwarp();
  }
}

// Launches one round of a stretch, from the step `start` on, of which the first `launched` are running already. Then it
// tail-launches the next round, if there may be one. A whole warp calls this.
template <class S>
DAG_INLINE void launch_round(u32 start, u32 launched, u32 budget) {
  const u32 lane = threadIdx.x;
  const Stretch stretch = stretch_from(start);
  const u32 repeat = stretch.steps[start].repeat;
  const u32 not_by_this_warp = launched;
  u32 group = stretch.steps[start].group;  // of the latest launch
  bool may_stop = false;                   // set once a step that can stop the round has been launched
  bool stopped = false;

  for (u32 count = 1; count > 0;) {
    const Launch own = unrolled_launch(start + launched + lane, stretch.last, repeat);
    const bool exists = own.index != kNone && launched + lane < budget;
    if (!__any_sync(kWholeWarp, exists)) break;
    const Step& step = stretch.steps[min(own.index, stretch.last)];
    const u32 first_ticket = step.ticket + own.repetition * stretch.period - stretch.base;
    const u32 group_below = __shfl_up_sync(kWholeWarp, step.group, 1);
    const bool same_group = step.group == (lane ? group_below : group);

    // Wait until the first lane's step may be launched, and count the consecutive lanes whose steps may be.
    for (const u64 since = now();; __nanosleep(200)) {
      const u32 drawn = load_relaxed(&dagbench_round.drawn);
      const u32 finished = load_relaxed(&dagbench_round.finished);
      const bool in_window = own.repetition == 0 || first_ticket < finished + step.window;
      const bool ready = exists && in_window && (same_group || drawn >= first_ticket);
      stopped = __any_sync(kWholeWarp, finished & kStopped || has_failed());
      count = stopped ? 0 : __clz(__brev(~__ballot_sync(kWholeWarp, ready)));
      if (count > 0 || stopped || __any_sync(kWholeWarp, now() - since > kPatienceNs)) break;
    }
    if (count == 0) break;

    launch_steps<S>(stretch, step, own.index, count);
    launched += count;
    group = __shfl_sync(kWholeWarp, step.group, count - 1);
    may_stop |= __any_sync(kWholeWarp, lane < count && (step.expected != kNone || step.grid.spawns));
  }
  if (lane != 0) return;

  u32 target = unrolled_launch(start + launched, stretch.last, repeat).index;
  if (target == kNone) target = stretch.steps[stretch.last].grid.next;
  if (stopped) {
    acquire_after_load<S>(&dagbench_round.finished);
    target = load_relaxed(&dagbench_round.resume);
    may_stop = false;
  }
  if ((target != kNone || may_stop) && !has_failed()) {
    dynpar_ahead<<<1, 32, 0, cudaStreamTailLaunch>>>(target, budget, true);
    launched += check_launch(kNone);
  }
  count_launches(launched - not_by_this_warp);
}

// The parent, which is one warp. It runs a round from a target. If `resumed` is set, an earlier round has launched it,
// and that round may since have stopped at another target.
template <class S>
DAG_INLINE void launch_ahead(u32 target, u32 budget, bool resumed) {
  if (threadIdx.x == 0) {
    if (resumed && dagbench_round.finished & kStopped) target = dagbench_round.resume;
    target = follow_tests<S>(dagbench_ahead.loops, target);
    if (target != kNone) reset_round<S>(target, 0);
  }
  __syncwarp();
  target = __shfl_sync(kWholeWarp, target, 0);
  if (target != kNone) launch_round<S>(target, 0, budget);
}

// The host's launch of a segment whose first step takes long enough to hide the launch of the next. It has one block
// per share of that step, and one more: the last block to start is the parent. Its children therefore wait only for
// blocks that have started.
template <class S, class Bodies, class Worker>
DAG_INLINE void lead_stretch(u32 start, u32 budget) {
  const u64 arrival = arrival_time<S>();
  __shared__ Assignment assigned;
  if (threadIdx.x == 0) {
    const u32 share = atomicInc(&dagbench_round.leaders, gridDim.x - 1);
    assigned = {dagbench_ahead.steps[start], share, kNoWait};
  }
  __syncthreads();

  // The parent's arrival counts too, so that the step cannot finish before the counters have been reset.
  const Step& step = assigned.step;
  if (assigned.share < step.shares) {
    run_share<S, Bodies, Worker>(assigned, arrival);
    if (threadIdx.x == 0) finish_share<S>(step, gridDim.x);
  } else if (threadIdx.x < 32) {
    if (threadIdx.x == 0) {
      reset_round<S>(start, step.shares);
      finish_share<S>(step, gridDim.x);
    }
    __syncwarp();
    launch_round<S>(start, 1, budget);
  }
}

}  // namespace dagbench
