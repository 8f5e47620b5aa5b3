// Waits of one block for another, each bounded by a timeout.
#pragma once
#include "family.cuh"

namespace dagbench {

// Limits one wait to S::kTimeoutMs.
template <class S>
class Timeout {
 public:
  // Call this after each unsuccessful poll. It returns true if the caller must give up: either the time is over, which
  // fails the run and names the task, or the run has failed elsewhere.
  DAG_INLINE bool expired(u32 task) {
    polls_++;
    if (polls_ % kPollsPerCheck) return false;
    const u32 ms = now() >> 20;  // close enough to a division by a million
    if (polls_ == kPollsPerCheck) start_ms_ = ms;
    if (ms - start_ms_ > S::kTimeoutMs) fail(kStuck, task, S::kTimeoutMs);
    return has_failed();
  }

 private:
  // Most waits end within a few polls, and so never read the clock.
  enum : u32 { kPollsPerCheck = 256 };

  u32 polls_ = 0;
  u32 start_ms_ = 0;
};

// Waits until a counter has reached `count`, modulo 2^32, and acquires what the signalling threads wrote. Returns false
// if it gave up.
//
// kEager polls with relaxed loads, and acquires once at the end. If all blocks wait together, that takes some 0.1 us
// off each wait. It is not for blocks that wait long beside busy ones: such graphs took up to 16% longer with it.
template <class S, bool kEager = false>
DAG_INLINE bool await_count(const u32* counter, u32 count, u32 task) {
  Timeout<S> timeout;
  // Without the fence, acquiring would take one more load.
  constexpr bool kRelaxed = kEager && kAcquiresByFence<S>;
  while (int((kRelaxed ? load_relaxed(counter) : load_acquire(counter)) - count) < 0) {
    if (timeout.expired(task)) return false;
  }
  if (kRelaxed) acquire_after_load<S>(counter);
  return true;
}

// Adds to a counter, and releases what this thread has written or, through a barrier, seen.
DAG_INLINE void signal_counter(u32* counter, u32 amount = 1) {
  asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(counter), "r"(amount) : "memory");
}

// Counts the end of a block of a family whose takers use await_position. For them, the high half of Family::state
// counts the entries minus the blocks that have ended. If no other block is running or queued, this marks the family as
// done and returns true.
DAG_INLINE bool count_ended_block(Family& f) {
  const bool last = u32(atomicAdd(&f.state, -kHighOne) >> 32) + f.roots == 1;
  if (last) atomicExch(&f.done, 1);
  return last;
}

// Waits for the block at a position that the caller has claimed from Family::head, and sets `out` to it. Returns false
// if the family ends first, or if the wait gave up.
template <class S>
DAG_INLINE bool await_position(Family& f, u32 task, u32 position, Spawned& out) {
  const u32 roots = f.roots;
  if (position < roots) {
    out = root_block(f, position);
    return true;
  }

  Spawned* entry = position - roots < f.capacity ? f.entries + (position - roots) : nullptr;
  Timeout<S> timeout;
  for (u32 polls = 0; !timeout.expired(task); polls++) {
    if (entry && load_acquire(&entry->ready)) {
      out = *entry;
      entry->ready = 0;
      return true;
    }
    // All the takers poll this one word, so each polls it less often than its own entry.
    if (polls % 4 == 0 && load_relaxed(&f.done)) break;
  }
  return false;
}

}  // namespace dagbench
