// Tracing: each block of a task records its timestamps as a span. Unless S::kTraced is set, as it is not in timed runs,
// all of this compiles to nothing.
//
// If the host knows a task's blocks, each has a slot for its span, which it fills in without waiting for any load or
// atomic. All other spans are appended to a log. S::kLogsTasks is set if any task needs that.
#pragma once
#include "task.cuh"

namespace dagbench {

// These have the layouts of the types of the same names in package backends, which documents the fields.
struct Span {
  u64 arrive, start, end;
  u32 task, block, blocks;
  u16 sm;
  unsigned char warps, resident;
};

struct alignas(16) SpanSlot {
  Span span;
  u32 stride;
};

struct TraceLog {
  Span* spans;
  u32 count, capacity;
};

extern "C" {
__device__ TraceLog* dagbench_log;
}

// Returns the time at which the block became resident. A kernel must call this before anything else: an SM favours its
// oldest warps, so on a busy SM a new block can spend a good part of its life on its first few instructions.
template <class S>
DAG_INLINE u64 arrival_time() {
  return S::kTraced ? now() : 0;
}

// A kernel that reads the GPU's clock, so that the host can relate it to the times from CUDA events or a profiler.
template <class S>
DAG_INLINE void read_clock(u64* reading) {
  *reading = now();
}

// A kernel that keeps the rest of its stream waiting until the host sets `release`. It gives up soon, because the host
// may itself be waiting for space in the stream.
template <class S>
DAG_INLINE void hold_stream(volatile u32* release) {
  const u64 deadline = now() + 100'000'000;
  while (*release == 0 && now() < deadline) __nanosleep(1000);
}

// Records a loop's test, in the form of backends.TestSpan. Its position in the log separates the spans of two
// iterations.
template <class S>
DAG_INLINE void trace_test(u32 loop, u32 completed, bool again) {
  if (!S::kTraced) return;
  const u64 time = now();
  // Both loads come before the atomic, so that the three wait for memory together.
  Span* const spans = dagbench_log->spans;
  const u32 capacity = dagbench_log->capacity;
  const u32 index = atomicAdd(&dagbench_log->count, 1);
  if (index < capacity) spans[index] = {time, time, time, loop, completed, again};
}

// The settings S, but without tracing.
template <class S>
struct Untraced : S {
  enum : bool { kTraced = false };
};

// Records a worker's spans. Only the worker's first thread writes them.
template <class S, class Worker>
class Tracer {
 public:
  DAG_INLINE Tracer(const Worker& w, u64 arrival) : worker_(w), arrive_(arrival) {}

  // Fills the log entries that were reserved and not used with empty spans.
  DAG_INLINE ~Tracer() {
    for (; active() && next_ && unused_ > 0; unused_--) *next_++ = {start_, start_, start_, kNone};
  }

  // Starts the span of one of a task's blocks. If `stride` is not 0, the task must have slots, and the span also covers
  // every stride-th block after that one.
  DAG_INLINE void begin(const Task& t, u32 block, u32 blocks, u32 stride = 0) {
    if (S::kLogsTasks && !t.has_slots) return begin();
    if (!active()) return;
    // All but the end is written now, so that these stores do not delay the signal that follows the task.
    const u64 start = now();
    SpanSlot& slot = t.slots[block];
    slot.span.arrive = arrival_or(start);
    slot.span.start = start;
    slot.span.task = t.id;
    slot.span.block = block;
    slot.span.sm = sm();
    slot.span.warps = t.threads / 32;
    slot.span.resident = worker_.warps;
    if (stride) slot.stride = stride;
    // The slot starts as zeros, so the sum reveals a block that ran twice.
    asm volatile("red.global.add.u32 [%0], %1;" ::"l"(&slot.span.blocks), "r"(blocks));
  }

  // Ends the span of one of a task's blocks, as the other overload does.
  DAG_INLINE void end(const Task& t, u32 block, u32 blocks) {
    if (!S::kTraced) return;
    if (S::kLogsTasks && !t.has_slots) return end(t.id, block, blocks, t.threads);
    worker_.sync_task(t.threads);
    if (!active()) return;
    arrive_ = now();
    t.slots[block].span.end = arrive_;
  }

  // Starts a span for the log.
  DAG_INLINE void begin() {
    if (!active()) return;
    // Reserving entries now hides the atomic's latency behind the task, and reserving more each time lets most
    // short-running tasks skip the atomic. With loops only one is reserved, since the order of the log is what tells
    // the iterations apart.
    if (unused_ == 0) {
      reserved_ = S::kLoops ? 1 : min(2 * reserved_ + 1, kMaxReserved);
      next_ = dagbench_log->spans;
      capacity_ = dagbench_log->capacity;
      first_ = atomicAdd(&dagbench_log->count, reserved_);
    }
    start_ = now();
  }

  // Ends a span for the log. All the task's threads call this, and its barrier puts the timestamp after all their work.
  DAG_INLINE void end(u32 task, u32 block, u32 blocks, u32 threads) {
    if (!S::kTraced) return;
    worker_.sync_task(threads);
    if (active()) write(task, block, blocks, threads / 32);
  }

  // Records the time since the last span as idle. Call it when the worker is about to exit.
  DAG_INLINE void leave() {
    begin();
    if (active()) write(kNone, 0, 0, 0);
  }

 private:
  enum : u32 { kMaxReserved = 63 };

  DAG_INLINE bool active() const { return S::kTraced && worker_.thread == 0; }

  // A worker that does not count its own warps as resident needs no time of arrival, which saves two registers.
  DAG_INLINE u64 arrival_or(u64 start) const { return worker_.warps ? arrive_ : start; }

  static DAG_INLINE u16 sm() {
    u32 id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
  }

  DAG_INLINE void write(u32 task, u32 block, u32 blocks, unsigned char warps) {
    u64 end = now();
    if (unused_ == 0) {
      unused_ = reserved_;
      next_ = first_ + reserved_ <= capacity_ ? next_ + first_ : nullptr;
    }
    const unsigned char resident = worker_.warps;
    if (next_) *next_++ = {arrival_or(start_), start_, end, task, block, blocks, sm(), warps, resident};
    unused_--;
    arrive_ = end;
  }

  const Worker worker_;
  u64 arrive_, start_;    // of the current span
  Span* next_ = nullptr;  // the entry to write next, or null if the log is full
  u32 first_;             // the index of the latest reservation
  u32 capacity_;          // of the log
  u32 reserved_ = 0;      // its number of entries
  u32 unused_ = 0;        // how many of those are still to be written
};

}  // namespace dagbench
