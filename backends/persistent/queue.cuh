// mode=queue: workers take ready work from queues in device memory, one queue per priority. The unit of work is an
// item, which is one share of a task. The worker that finishes a task's last predecessor pushes all the task's items.
#pragma once
#include "resident.cuh"

namespace dagbench {

enum : u32 { kPriorities = 16 };     // priority 0 is the most urgent
enum : u32 { kRootBit = 1u << 31 };  // marks an entry that is ready at the start of every run, and is never cleared

// A task, as its predecessors see it.
struct alignas(16) Successor {
  u32 first_item;
  u32 items;     // one per share
  u32 arrivals;  // the number of items in all its predecessors
  u32 priority;
};

struct alignas(16) WorkItem {
  Task task;
  Share share;
  const Successor* successors;  // the most urgent first
  u32 successor_count;
  u32 last_run;  // the last run that finished this item, so that a timeout can name a task that did not run
};

// The state of the queues. Each priority has a range of the entries that can hold all its items, so no queue wraps.
// pop and release_successors read `available` as an array of words, and pop reads `unfinished` as the word after it.
struct Cursors {
  int available[kPriorities];  // the unclaimed items; it may dip below zero while workers race for one item
  u32 unfinished;              // the items without successors that have yet to finish; 0 ends the run
  u32 padding[15];
  u32 head[kPriorities], tail[kPriorities];
};

struct Queues {
  Cursors current;
  Cursors initial;  // what `current` is at the start of a run
  WorkItem* items;  // in topological order
  u32* entries;     // an item's index + 1, or 0 once taken
  u32* arrivals;    // counts a task's finished predecessor items, at the index of its first item
  u32 item_count;
  u32 workers;
  u32 exited;  // counts the workers that have exited
};

// Appends all the items of a ready task to its queue.
DAG_INLINE void push(Queues& q, const Successor& s) {
  const u32 first = atomicAdd(&q.current.tail[s.priority], s.items);
  // The fence releases what this worker wrote, and what it acquired from the other predecessors, to any worker that
  // reads one of the entries.
  fence_release();
  for (u32 i = 0; i < s.items; i++) static_cast<volatile u32*>(q.entries)[first + i] = s.first_item + i + 1;
  atomicAdd(&q.current.available[s.priority], s.items);
}

// Tries to take an item from a queue that appeared to have one. Returns its index, or kNone.
template <class S>
DAG_INLINE u32 try_claim(Queues& q, u32 priority) {
  if (atomicSub(&q.current.available[priority], 1) <= 0) {
    atomicAdd(&q.current.available[priority], 1);
    return kNone;
  }

  // The entry may belong to a push that is still in progress.
  u32* entry = q.entries + atomicAdd(&q.current.head[priority], 1);
  Timeout<S> timeout;
  u32 value;
  for (;;) {
    value = load_acquire(entry);
    if (value) break;
    if (timeout.expired(kNone)) return kNone;
  }
  if (!(value & kRootBit)) *entry = 0;
  return (value & ~kRootBit) - 1;
}

// Waits for an item, and takes it from the most urgent queue that has one. Returns its index, or kNone if the run is
// over. A worker's first warp calls this, so that one load reads the counts of all the queues.
//
// With S::kContended, a worker lets two more polls go by for each busy worker in its block, which leaves the item to an
// emptier SM if there is one.
template <class S>
DAG_INLINE u32 pop(Queues& q, u32 thread, u32& busy_workers) {
  u32 polls = 0;  // the consecutive polls that have found an item
  Timeout<S> timeout;
  for (;;) {
    const int count = thread <= kPriorities ? load_relaxed(reinterpret_cast<u32*>(&q.current) + thread) : 0;
    const u32 positive = __ballot_sync(kWholeWarp, count > 0);
    const u32 non_empty = positive & ((1u << kPriorities) - 1);
    if (positive == non_empty) return kNone;  // `unfinished` is zero

    u32 item = kNone;
    bool stuck = false;
    if (thread == 0) {
      polls = non_empty ? polls + 1 : 0;
      if (polls > (S::kContended ? 2 * atomicAdd(&busy_workers, 0) : 0)) item = try_claim<S>(q, __ffs(non_empty) - 1);
      stuck = item == kNone && timeout.expired(kNone);
    }
    item = __shfl_sync(kWholeWarp, item, 0);
    if (item != kNone || __any_sync(kWholeWarp, stuck)) return item;
    __nanosleep(100);
  }
}

// Counts a finished item's arrival at each successor, and pushes those that become ready. A worker's first warp calls
// this. It holds back the first ready successor that is a single item, if nothing more urgent is waiting, and returns
// that item for this worker to run, or else kNone. That saves a trip through the queue and keeps a chain on its SM.
DAG_INLINE u32 release_successors(Queues& q, const WorkItem& item, u32 thread) {
  if (item.successor_count == 0 && thread == 0) atomicSub(&q.current.unfinished, 1);
  // One load gives the queues' counts and, in the lane after them, whether the run has failed and must stop here.
  const int waiting =
      load_relaxed(thread < kPriorities ? reinterpret_cast<u32*>(&q.current) + thread : &dagbench_failed);
  if (__shfl_sync(kWholeWarp, waiting, kPriorities)) return kNone;

  u32 kept = kNone;
  for (u32 base = 0; base < item.successor_count; base += 32) {
    const Successor s = base + thread < item.successor_count ? item.successors[base + thread] : Successor{};
    bool ready = s.arrivals == 1;
    if (s.arrivals > 1) ready = arrive_is_last(q.arrivals + s.first_item, s.arrivals);
    const u32 more_urgent = __ballot_sync(kWholeWarp, waiting > 0) & ((1u << s.priority) - 1);
    const u32 keepable = __ballot_sync(kWholeWarp, kept == kNone && ready && s.items == 1 && !more_urgent);
    if (keepable) {
      kept = __shfl_sync(kWholeWarp, s.first_item, __ffs(keepable) - 1);
      ready &= thread != __ffs(keepable) - 1;
    }
    if (ready) push(q, s);
  }
  return kept;
}

// Counts a worker's exit. The last worker to exit resets the cursors for the next run.
template <class S>
DAG_INLINE void retire_worker(Queues& q, u32 run) {
  // The arrival orders every worker's use of the queues before the last worker's reset.
  if (!arrive_is_last(&q.exited, q.workers)) return;
  for (u32 i = 0; i < sizeof(Cursors) / 16; i++) {
    reinterpret_cast<uint4*>(&q.current)[i] = reinterpret_cast<const uint4*>(&q.initial)[i];
  }

  // A worker waits for no task in particular, so after a timeout the error names the first task that did not run.
  if (!has_failed() || *dagbench_fault != fault_word(kStuck, kNone, S::kTimeoutMs)) return;
  u32 i = 0;
  while (i < q.item_count && load_relaxed(&q.items[i].last_run) == run) i++;
  if (i < q.item_count) *dagbench_fault = fault_word(kStuck, q.items[i].task.id, S::kTimeoutMs);
}

// Takes and runs items until the run is over. Each worker's first warp does the scheduling.
template <class S, class Bodies, class Worker>
DAG_INLINE void run_queues(Queues* queues, Run run) {
  constexpr u32 kStaggerNs = 1500;
  Queues& q = *queues;
  __shared__ WorkItem slots[Worker::kMaxPerBlock];
  __shared__ u32 busy_workers;
  if (threadIdx.x == 0) busy_workers = 0;
  __syncthreads();

  const Worker w;
  if (worker_number(w, gridDim.x) >= q.workers) return;
  // No barrier is needed between these, since only the first thread uses the run's number.
  run.load(worker_number(w, gridDim.x));
  run.store(w.thread);
  WorkItem& item = slots[w.index];
  Tracer<S, Worker> tracer(w, arrival_time<S>());
  // At the start every worker is idle, so the first worker of each SM gets a head start on the others.
  if (S::kContended && w.index) __nanosleep(kStaggerNs * w.index);

  u32 index = kNone;  // of the item to run; only the first warp knows it
  for (;;) {
    if (w.thread < 32) {
      if (index == kNone) {
        index = pop<S>(q, w.thread, busy_workers);
        if (S::kContended && w.thread == 0) atomicAdd(&busy_workers, 1);
      }
      if (index != kNone && w.thread < sizeof(WorkItem) / 16) {
        reinterpret_cast<uint4*>(&item)[w.thread] = reinterpret_cast<const uint4*>(q.items + index)[w.thread];
      }
    }
    // This barrier passes the item, and what the first warp acquired, to the whole worker.
    if (w.sync_or(w.thread == 0 && index == kNone)) break;

    run_share<Bodies>(item.task, item.share, w, tracer);

    w.sync();  // orders the worker's writes before the first warp's releases
    if (w.thread < 32) {
      if (w.thread == 0) q.items[index].last_run = run.number;
      index = release_successors(q, item, w.thread);
      if (S::kContended && w.thread == 0 && index == kNone) atomicSub(&busy_workers, 1);
      __syncwarp();  // every lane has read the item before the next item overwrites it
    }
  }
  tracer.leave();
  if (w.thread == 0) retire_worker<S>(q, run.number);
}

}  // namespace dagbench
