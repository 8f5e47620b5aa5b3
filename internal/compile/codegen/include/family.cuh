// Spawning. A task that spawns and all its descendants are a family, which has a queue. Ctx::spawn only appends to that
// queue, one entry per block of the new task.
//
// The blocks that take entries from the queue and run them are the family's takers. How they do so is up to a Taker
// type, which has one method:
//
//   bool next(Family& f, u32 task, bool first, Spawned& out) const;
//
// One thread of the taker calls it until it returns false, with `first` set in the first call. Otherwise `out` is the
// next block to run. GenerationTaker is below; dynpar and persistent have their own.
#pragma once
#include "context.cuh"
#include "task.cuh"

namespace dagbench {

// An entry of the queue: one block of a spawned task.
struct alignas(16) Spawned {
  u32 words[4];
  u32 block, blocks, depth;  // as in Ctx
  u32 ready;                 // set once the rest has been written
};

// One, in the high half of a 64-bit pair of counters. A single atomic can then update both halves.
enum : u64 { kHighOne = 1ull << 32 };

// A position in the queue counts the root blocks first, and then the entries. The queue never wraps. Each field that is
// polled or updated often has its own cache line.
struct alignas(128) Family {
  Spawned* entries;
  u32 capacity;  // of entries
  u32 roots;     // the blocks of the graph's own task, which have no entries

  // A spawn adds its number of entries to both halves. The low half is the queue's tail, and a Taker may count the high
  // half down.
  alignas(128) u64 state;
  u64 spawns;  // the tasks spawned, over all runs

  alignas(128) u32 head;  // the next position to take
  u32 begin, end;         // GenerationTaker: the positions of the current generation
  u32 exited;             // persistent: the takers that have finished
  u64 children;           // dynpar: the blocks that have been launched and have not ended

  alignas(128) u32 done;  // set when every block has run, by count_ended_block in wait.cuh
};

// Empties a family's queue for the next run.
DAG_INLINE void reset_family(Family& f) {
  f.done = 0;
  f.end = 0;
  f.begin = 0;
  f.head = 0;
  f.children = 0;
  f.state = 0;
}

// Returns an entry for a block of the graph's own task.
DAG_INLINE Spawned root_block(const Family& f, u32 block) { return {{}, block, f.roots, 0, 1}; }

// The Taker for a grid that runs one generation: the entries that the previous grid appended, all of which have been
// written. Each block starts with the entry at its own index, and then claims further entries with an atomic.
struct GenerationTaker {
  u32 block, blocks;  // of the grid

  DAG_INLINE bool next(Family& f, u32 /*task*/, bool first, Spawned& out) const {
    const u32 count = f.end - f.begin;
    const u32 taken = first ? block : count > blocks ? blocks + atomicAdd(&f.head, 1) : count;
    if (taken >= count) return false;
    out = f.begin ? f.entries[f.begin + taken - f.roots] : root_block(f, taken);
    return true;
  }
};

// Starts the first generation or the next. If there is none, or the run has failed, it resets the family and returns
// false.
DAG_INLINE bool begin_generation(Family& f, bool first) {
  const u32 begin = first ? 0 : f.end;
  const u32 end = f.roots + u32(f.state);
  if (begin == end || has_failed()) {
    reset_family(f);
    return false;
  }
  f.begin = begin;
  f.end = end;
  f.head = 0;
  return true;
}

}  // namespace dagbench

DAG_INLINE void Ctx::spawn(unsigned blocks, unsigned w0, unsigned w1, unsigned w2, unsigned w3) const {
  using namespace dagbench;
  if (blocks == 0) return;
  Family* f = static_cast<Family*>(family_);
  if (!f || blocks > f->capacity) return fail(kTooManySpawns, task_, 0);

  Spawned* entries = f->entries;
  const unsigned capacity = f->capacity;
  const unsigned first = atomicAdd(&f->state, blocks * (kHighOne + 1));
  if (first > capacity - blocks) return fail(kTooManySpawns, task_, 0);
  atomicAdd(&f->spawns, 1);

  for (unsigned i = 0; i < blocks; i++) entries[first + i] = {{w0, w1, w2, w3}, i, blocks, depth + 1, 0};
  // The fence releases all the entries, and the body's earlier writes, to any thread that sees one entry ready.
  fence_release();
  for (unsigned i = 0; i < blocks; i++) *static_cast<volatile unsigned*>(&entries[first + i].ready) = 1;
}
