// Runs one block of a task. DAG_BODIES lists the graph's bodies, each with the form its tasks take.
namespace dagbench {

enum class Form {
  kPlain,
  kLoop,  // nested: a thread loops over an item
  kFlat,  // nested: both loops are spread over the grid
};

template <int N>
struct Body;

#define DAG_DEFINE_BODY(n, form_, ...)                            \
  template <>                                                     \
  struct Body<n> {                                                \
    static constexpr Form form = Form::form_;                     \
    static DAG_INLINE void call(const Ctx& c) { __VA_ARGS__(c); } \
  };
DAG_BODIES(DAG_DEFINE_BODY)

DAG_INLINE Ctx context(const Task& t, const Lane& lane, u32 block, u32 blocks) {
  Ctx c{};
  c.block = block;
  c.blocks = blocks;
  c.thread = lane.thread;
  c.threads = t.threads;
  c.argc = t.argc;
  c.args_ = DAG_LONG_ARGS && t.argc > kInlineArgs ? t.long_args : t.args;
  c.shared_ = lane.shared;
  c.barrier_ = lane.barrier;
  return c;
}

DAG_INLINE u32 inner_length(const Task& t, u32 item) { return t.lengths ? t.lengths[item] : t.inner; }

// Runs iterations first, first + step, ... below end of one item.
template <int N>
DAG_INLINE void run_slice(Ctx c, u32 item, u32 first, u32 end, u32 step) {
  c.item = item;
  c.first = first;
  c.end = end;
  c.step = step;
  if (first < end) Body<N>::call(c);
}

// Equal inner loops: the block takes `grain` consecutive iterations of the whole.
template <int N>
DAG_INLINE void run_flat_fixed(const Task& t, const Ctx& c, u32 items) {
  const u32 inner = t.inner, grain = t.grain;
  const u32 item_step = kNestedThreads / inner, j_step = kNestedThreads % inner;
  const u64 start = u64(c.block) * grain + c.thread;
  u32 item = start / inner, j = start % inner;
#pragma unroll 1
  for (u32 done = 0; done < grain && item < items; done += kNestedThreads) {
    run_slice<N>(c, item, j, j + 1, 1);
    item += item_step;
    j += j_step;
    if (j >= inner) j -= inner, item++;
  }
}

// Unequal inner loops. With fewer items than blocks, several blocks share an item. Otherwise a block takes up to 256,
// and gives each a thread, a warp or all of itself, by its length.
template <int N>
DAG_INLINE void run_flat_varied(const Task& t, const Ctx& c, u32 items) {
  constexpr u32 kForWarp = 16, kForBlock = 512, kWarps = kNestedThreads / 32;
  if (items <= c.blocks) {
    const u32 ways = c.blocks / items, item = c.block / ways;
    if (item < items) {
      run_slice<N>(c, item, c.block % ways * kNestedThreads + c.thread, t.lengths[item], ways * kNestedThreads);
    }
    return;
  }
  const u32 each = (items + c.blocks - 1) / c.blocks, base = min(c.block * each, items),
            count = min(each, items - base);
  const u32 lane = c.thread % 32, own = c.thread < count ? t.lengths[base + c.thread] : 0;
  if (own < kForWarp) run_slice<N>(c, base + c.thread, 0, own, 1);

    // Every warp reads all the lengths, so that they share out the longer items without a barrier.
#pragma unroll 1
  for (u32 group = 0; group < count; group += 32) {
    const u32 length = group + lane < count ? t.lengths[base + group + lane] : 0;
    const u32 least = lane % kWarps == c.thread / 32 ? kForWarp : kForBlock;
    for (u32 todo = __ballot_sync(kWholeWarp, length >= least); todo; todo &= todo - 1) {
      const u32 source = __ffs(todo) - 1, n = __shfl_sync(kWholeWarp, length, source);
      const bool wide = n >= kForBlock;
      run_slice<N>(c, base + group + source, wide ? c.thread : lane, n, wide ? kNestedThreads : 32);
    }
  }
}

template <int N>
DAG_INLINE void run_body(const Task& t, const Ctx& c, u32 extent) {
  if constexpr (Body<N>::form == Form::kPlain) {
    Body<N>::call(c);
  } else if constexpr (Body<N>::form == Form::kLoop) {
    const u32 item = c.block * kNestedThreads + c.thread;
    if (item < extent) run_slice<N>(c, item, 0, inner_length(t, item), 1);
  } else if (t.lengths) {
    run_flat_varied<N>(t, c, extent);
  } else {
    run_flat_fixed<N>(t, c, extent);
  }
}

// The bodies that an entry kernel is built from. Its registers are those of the hungriest.
template <int N, int... Rest>
struct OneOf {
  static constexpr int first = N;

  static DAG_INLINE void dispatch(const Task& t, const Ctx& c, u32 extent) {
    if constexpr (sizeof...(Rest) > 0) {
      if (t.body != N) return OneOf<Rest...>::dispatch(t, c, extent);
    }
    run_body<N>(t, c, extent);
  }

  // All the lane's threads may call this; those beyond the task's own return at once.
  static DAG_INLINE void run(const Task& t, const Lane& lane, u32 block, Size size, Tracer& tracer) {
    if (lane.thread >= t.threads) return;
    tracer.begin();
    dispatch(t, context(t, lane, block, size.blocks), size.extent);
    tracer.end(t.id, block, size.blocks, t.threads);
  }
};

// Consecutive tasks joined by thread-local edges, whose values pass in registers.
template <int N, int... Rest>
struct Fused {
  static DAG_INLINE void run(const Task& t, const Lane& lane, u32 block, Size size, Tracer& tracer) {
    link<false>(t, lane, block, size, tracer, nullptr);
  }

  template <bool kFollows>
  static DAG_INLINE void link(const Task& t, const Lane& lane, u32 block, Size size, Tracer& tracer, const u32* in) {
    u32 out[DAG_LOCAL_WORDS];
    Ctx c = context(t, lane, block, size.blocks);
    c.fused_in_ = kFollows;
    c.fused_out_ = sizeof...(Rest) > 0;
    c.in_ = in;
    c.out_ = out;
    tracer.begin();
    Body<N>::call(c);
    tracer.end(t.id, block, size.blocks, t.threads);
    if constexpr (sizeof...(Rest) > 0) {
      // The next body reuses the shared memory.
      if (DAG_SHARED) c.sync();
      Fused<Rest...>::template link<true>((&t)[1], lane, block, size, tracer, out);
    }
  }
};

}  // namespace dagbench
