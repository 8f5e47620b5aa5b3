// Runs one block of a task: fills in a Ctx, selects the task's body and calls it. Start reading at run_block, at the
// end. A Body is a struct that module.tmpl generates, with kNumber, kLongArgs, form() and call().
#pragma once
#include "family.cuh"
#include "trace.cuh"
#include "worker.cuh"

namespace dagbench {

// How a body's work is spread over threads.
enum class Form {
  kPlain,  // every thread calls the body once
  kLoop,   // a nested task, with one thread per item
  kFlat,   // a nested task, with both the items and their inner loops spread over the grid
  kGroup,  // not a body, but a BodyGroup
};

// How often a body's tasks have more than kInlineArgs arguments.
enum : u32 { kNever, kSometimes, kAlways };

// Returns the Ctx of one block of a task. with_args completes it.
template <class S, class Worker>
DAG_INLINE Ctx make_context(const Task& t, const Worker& w, u32 block, u32 blocks) {
  Ctx c{};
  c.block = block;
  c.blocks = blocks;
  c.thread = w.thread;
  c.threads = t.threads;
  c.argc = t.argc;
  c.args_ = t.args;
  c.long_args_ = w.long_args(t);
  c.shared_ = w.shared();
  c.barrier_ = w.task_barrier;
  c.family_ = S::kSpawns && t.spawns ? t.family : nullptr;
  c.task_ = t.id;
  c.reversed_ = S::kReverses && t.reversed;
  return c;
}

// Points a Ctx at the task's arguments, if they do not fit in its record.
template <class Body>
DAG_INLINE Ctx with_args(const Task& t, Ctx c) {
  if (Body::kLongArgs == u32(kAlways) || (Body::kLongArgs == u32(kSometimes) && t.argc > kInlineArgs))
    c.args_ = c.long_args_;
  return c;
}

DAG_INLINE u32 inner_length(const Task& t, u32 item) { return t.lengths ? t.lengths[item] : t.inner; }

// Runs iterations first, first + step, ... below end of one item's inner loop, if there are any.
template <class Body>
DAG_INLINE void run_slice(Ctx c, u32 item, u32 first, u32 end, u32 step) {
  c.item = item;
  c.first = first;
  c.end = end;
  c.step = step;
  if (first < end) Body::call(c);
}

// Form::kFlat with equal inner loops. The two loops are treated as one, and each block runs `grain` consecutive
// iterations of it.
template <class Body>
DAG_INLINE void run_flat_equal(const Task& t, const Ctx& c, u32 items) {
  const u32 inner = t.inner;
  const u32 grain = t.grain;
  const u32 item_step = kNestedThreads / inner;
  const u32 j_step = kNestedThreads % inner;
  const u64 start = u64(c.block) * grain + c.thread;
  u32 item = start / inner;
  u32 j = start % inner;
#pragma unroll 1
  for (u32 done = 0; done < grain && item < items; done += kNestedThreads) {
    run_slice<Body>(c, item, j, j + 1, 1);
    item += item_step;
    j += j_step;
    if (j >= inner) {
      j -= inner;
      item++;
    }
  }
}

// Form::kFlat with unequal inner loops. If there are no more items than blocks, each item gets one or more blocks.
// Otherwise a block takes up to 256 items, and gives each a thread, a warp or the whole block, according to its length.
template <class Body>
DAG_INLINE void run_flat_unequal(const Task& t, const Ctx& c, u32 items) {
  constexpr u32 kMinForWarp = 16;
  constexpr u32 kMinForBlock = 512;
  constexpr u32 kWarps = kNestedThreads / 32;

  if (items <= c.blocks) {
    const u32 blocks_per_item = c.blocks / items;
    const u32 item = c.block / blocks_per_item;
    if (item < items) {
      const u32 first = c.block % blocks_per_item * kNestedThreads + c.thread;
      run_slice<Body>(c, item, first, t.lengths[item], blocks_per_item * kNestedThreads);
    }
    return;
  }

  // The block's items are [base, base + count). Each thread runs its own item if that is short.
  const u32 items_per_block = (items + c.blocks - 1) / c.blocks;
  const u32 base = min(c.block * items_per_block, items);
  const u32 count = min(items_per_block, items - base);
  const u32 lane = c.thread % 32;
  const u32 own_length = c.thread < count ? t.lengths[base + c.thread] : 0;
  if (own_length < kMinForWarp) run_slice<Body>(c, base + c.thread, 0, own_length, 1);

    // Every warp reads all the lengths, so the warps can divide the longer items without a barrier. A warp runs every
    // kWarps-th item of medium length, and its part of every long item.
#pragma unroll 1
  for (u32 group = 0; group < count; group += 32) {
    const u32 length = group + lane < count ? t.lengths[base + group + lane] : 0;
    const u32 min_length = lane % kWarps == c.thread / 32 ? kMinForWarp : kMinForBlock;
    for (u32 todo = __ballot_sync(kWholeWarp, length >= min_length); todo; todo &= todo - 1) {
      const u32 source = __ffs(todo) - 1;
      const u32 end = __shfl_sync(kWholeWarp, length, source);
      const bool whole_block = end >= kMinForBlock;
      run_slice<Body>(c, base + group + source, whole_block ? c.thread : lane, end, whole_block ? kNestedThreads : 32);
    }
  }
}

// Runs one block of a body in its form.
template <class Body>
DAG_INLINE void run_body(const Task& t, const Ctx& common, u32 extent) {
  const Ctx c = with_args<Body>(t, common);
  if constexpr (Body::form() == Form::kPlain) {
    Body::call(c);
  } else if constexpr (Body::form() == Form::kGroup) {
    Body::call(t, c, extent);
  } else if constexpr (Body::form() == Form::kLoop) {
    const u32 item = c.block * kNestedThreads + c.thread;
    if (item < extent) run_slice<Body>(c, item, 0, inner_length(t, item), 1);
  } else if (t.lengths) {
    run_flat_unequal<Body>(t, c, extent);
  } else {
    run_flat_equal<Body>(t, c, extent);
  }
}

// Stands for any body with that kLongArgs, so that such bodies share one instance of with_args.
template <u32 kLongArgs_>
struct AnyBody {
  enum : u32 { kLongArgs = kLongArgs_ };
};

// Runs the body whose kNumber is `number`. The fold expression is an if-else chain over Others, which ends in Default.
template <class Default, class... Others>
DAG_INLINE void run_numbered(u32 number, const Task& t, const Ctx& c, u32 extent) {
  bool found;
  if constexpr (((Others::form() == Form::kPlain) && ...)) {
    // This makes no template instance per body. The compiler's time is quadratic in the number of inline functions.
    found = ((number == Others::kNumber && (Others::call(with_args<AnyBody<Others::kLongArgs>>(t, c)), true)) || ...);
  } else {
    found = ((number == Others::kNumber && (run_body<Others>(t, c, extent), true)) || ...);
  }
  if (!found) run_body<Default>(t, c, extent);
}

// Consecutive bodies, in a function that is not inlined. The time to compile a function grows faster than its length,
// so a kernel with very many bodies calls them in groups.
template <u32 kNumber_, class... Bodies>
struct BodyGroup {
  enum : u32 { kNumber = kNumber_ };
  static constexpr __device__ Form form() { return Form::kGroup; }
  enum : u32 { kLongArgs = kNever };
  static __device__ __noinline__ void call(const Task& t, Ctx c, u32 extent) {
    run_numbered<Bodies...>(t.body, t, c, extent);
  }
};

// The bodies of a kernel that runs whichever body a task names. The kernel needs as many registers as the most
// demanding body.
template <class Default, class... Others>
struct OneOf {
  using First = Default;

  // Runs one block of a task, or the spawned block if one is given. All the worker's threads may call this; those that
  // the task does not need return at once.
  template <class S, class Worker>
  static DAG_INLINE void run(const Task& t, const Worker& w, u32 block, Size size, Tracer<S, Worker>& tracer,
                             const Spawned* spawned = nullptr) {
    if (!S::kOneBlockSize && w.thread >= t.threads) return;
    tracer.begin(t, block, size.blocks);
    const u32 number = Default::form() == Form::kGroup ? t.body / S::kBodiesPerGroup : t.body;
    Ctx c = make_context<S>(t, w, block, size.blocks);
    if (spawned) {
      c.depth = spawned->depth;
      for (u32 i = 0; i < 4; i++) c.words[i] = spawned->words[i];
    }
    run_numbered<Default, Others...>(number, t, c, size.extent);
    tracer.end(t, block, c.depth ? 0 : size.blocks);
  }
};

// The bodies of a kernel that runs several tasks in sequence, joined by thread-local edges whose values stay in
// registers. The tasks' records are consecutive.
template <class... Bodies>
struct Fused {
  template <class S, class Worker>
  static DAG_INLINE void run(const Task& first, const Worker& w, u32 block, Size size, Tracer<S, Worker>& tracer,
                             const Spawned* = nullptr) {
    // Stage i writes one array and reads the other, which stage i - 1 wrote.
    u32 even[S::kLocalWords];
    u32 odd[S::kLocalWords];
    u32 i = 0;
    // The fold expression is a loop over Bodies, with i as its index.
    ((run_stage<Bodies>((&first)[i], i, w, block, size, tracer, i % 2 ? even : odd, i % 2 ? odd : even), i++), ...);
  }

  template <class Body, class S, class Worker>
  static DAG_INLINE void run_stage(const Task& t, u32 i, const Worker& w, u32 block, Size size,
                                   Tracer<S, Worker>& tracer, const u32* in, u32* out) {
    Ctx c = with_args<Body>(t, make_context<S>(t, w, block, size.blocks));
    c.fused_in_ = i > 0;
    c.fused_out_ = i + 1 < sizeof...(Bodies);
    c.in_ = in;
    c.out_ = out;
    tracer.begin(t, block, size.blocks);
    Body::call(c);
    tracer.end(t, block, size.blocks);
    // The next body reuses the shared memory.
    if (S::kUsesShared && c.fused_out_) c.sync();
  }
};

// Runs one block of a task. If the task spawns, it instead runs every block that the taker (see family.cuh) finds in
// the task's family. Bodies is a OneOf or a Fused.
template <class Bodies, class Taker, class S, class Worker>
DAG_INLINE void run_block(const Task& t, const Worker& w, u32 block, Size size, Tracer<S, Worker>& tracer,
                          Taker taker) {
  if constexpr (!S::kSpawns) {
    Bodies::run(t, w, block, size, tracer);
  } else if (w.thread < t.threads) {
    __shared__ Spawned slots[Worker::kMaxPerBlock];
    Spawned& slot = slots[w.index];
    // Tasks that spawn and tasks that do not share one call of Bodies::run, because each call inlines every body.
    for (bool first = true; first || t.spawns; first = false) {
      if (t.spawns) {
        // The first barrier ends the reads of the previous entry, and the second publishes the new one.
        w.sync_task(t.threads);
        if (w.thread == 0) slot.ready = taker.next(*t.family, t.id, first, slot);
        w.sync_task(t.threads);
        if (!slot.ready) return;
        block = slot.block;
        size = {slot.blocks, slot.blocks};
      }
      Bodies::run(t, w, block, size, tracer, t.spawns ? &slot : nullptr);
    }
  }
}

// Runs the block `first` of a task, which must have it, and every rotation.stride()-th block after it. Unless
// rotation.has_shared() is false, there is a barrier between the blocks. Rotation's functions are called anew for each
// block, so that their results need no registers meanwhile.
template <class Bodies, class Rotation, class Taker, class S, class Worker>
DAG_INLINE void run_rotation(const Task& t, const Worker& w, u32 first, const Rotation& rotation, Size size,
                             Tracer<S, Worker>& tracer, Taker taker) {
  if constexpr (S::kTraced && !S::kLogsTasks) {
    // A span per block would slow short blocks down.
    Tracer<Untraced<S>, Worker> untraced(w, 0);
    tracer.begin(t, first, size.blocks, rotation.stride());
    run_rotation<Bodies>(t, w, first, rotation, size, untraced, taker);
    tracer.end(t, first, size.blocks);
  } else {
#pragma unroll 1
    for (u32 block = first;;) {
      run_block<Bodies>(t, w, block, size, tracer, taker);
      block += rotation.stride();
      if (block >= (S::kDeviceSized ? size.blocks : t.blocks)) break;
      if (rotation.has_shared()) w.sync_task(t.threads);
    }
  }
}

}  // namespace dagbench
