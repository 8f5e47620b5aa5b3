// Ctx is what a task's body sees of its launch. A body never uses blockIdx, threadIdx, __syncthreads or __shared__,
// because its block may be one part of a larger hardware block, which runs other tasks before, after and beside it.
#pragma once

struct Ctx {
  unsigned block, blocks;    // in place of blockIdx.x and gridDim.x
  unsigned thread, threads;  // in place of threadIdx.x and blockDim.x; whole warps, and thread % 32 is the lane

  // A nested task's body runs `for (j = first; j < end; j += step)` for one item, and that loop has at least one
  // iteration. Other threads may run the item's other iterations. Such a body must not use the four fields above,
  // sync, shared or warp intrinsics.
  unsigned item, first, end, step;

  unsigned argc;  // the number of arguments

  // In a spawned task, depth is the number of spawns that led to it, and words holds what the last spawn passed to it.
  // Both are zero in a task of the graph itself.
  unsigned depth, words[4];

  // These return argument number `arg`: a pointer into a buffer, an integer or a floating-point number.
  template <class T>
  __device__ __forceinline__ T* ptr(unsigned arg) const {
    void* p = reinterpret_cast<void*>(args_[arg]);  // __isGlobal takes no pointer to volatile
    __builtin_assume(__isGlobal(p));
    return static_cast<T*>(p);
  }
  __device__ __forceinline__ long long i64(unsigned arg) const { return static_cast<long long>(args_[arg]); }
  __device__ __forceinline__ unsigned u32(unsigned arg) const { return static_cast<unsigned>(args_[arg]); }
  __device__ __forceinline__ double f64(unsigned arg) const { return __longlong_as_double(i64(arg)); }

  // Returns the task's shared memory, which is aligned to 16 bytes. Its contents are undefined when the block starts.
  template <class T>
  __device__ __forceinline__ T* shared() const {
    __builtin_assume(__isShared(shared_));
    return reinterpret_cast<T*>(shared_);
  }

  // A barrier for the task's block. Like __syncthreads, it orders the block's memory accesses.
  __device__ __forceinline__ void sync() const {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier_), "r"(threads) : "memory");
  }

  // Spawns a task of that many blocks, with the same body, arguments and block size as this task, and with w0 to w3 as
  // its words. The new task sees all that the calling thread has written or seen so far. Any thread may call this, and
  // no thread may wait for the new task.
  __device__ void spawn(unsigned blocks, unsigned w0 = 0, unsigned w1 = 0, unsigned w2 = 0, unsigned w3 = 0) const;

  // put and get pass a 32-bit value along a thread-local edge, whose buffer is argument `arg`. When the two tasks are
  // fused, the value stays in a register, provided that `slot` is a compile-time constant.
  template <class T>
  __device__ __forceinline__ void put(unsigned arg, unsigned slot, T value) const {
    static_assert(sizeof(T) == 4, "a slot holds 32 bits");
    if (fused_out_) {
      memcpy(out_ + slot, &value, 4);
    } else {
      ptr<T>(arg)[place(slot)] = value;
    }
  }
  template <class T>
  __device__ __forceinline__ T get(unsigned arg, unsigned slot) const {
    static_assert(sizeof(T) == 4, "a slot holds 32 bits");
    if (!fused_in_) return ptr<const T>(arg)[place(slot)];
    T value;
    memcpy(&value, in_ + slot, 4);
    return value;
  }

  // The rest is for backends, and not for bodies.

  // Returns the index of this thread's slot in the buffer of a thread-local edge. The layout makes accesses coalesce.
  __device__ __forceinline__ size_t place(unsigned slot) const {
    return (size_t(slot) * blocks + block) * threads + thread;
  }
  const unsigned long long* args_;       // one 8-byte word per argument
  const unsigned long long* long_args_;  // takes the place of args_ if the task's record cannot hold them all
  unsigned char* shared_;
  unsigned barrier_;           // the number of the hardware barrier that sync uses
  bool fused_in_, fused_out_;  // whether get reads in_, and put writes out_, in place of the edge's buffer
  const unsigned* in_;
  unsigned* out_;
  void* family_;   // the Family that spawn adds to, or null if the task may not spawn
  unsigned task_;  // the task's ID, for spawn's errors
  bool reversed_;  // whether a lifted kernel counts its blocks from the last
};
