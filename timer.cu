// Stores the least step, in nanoseconds, that the kernels' clock is seen to take.
__device__ void timer_step(const Ctx& c) {
  unsigned least = ~0u, last = 0;
  for (unsigned polls = 0, changes = 0; polls < 1 << 22 && changes < 64; polls++) {
    unsigned now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    if (polls && now != last) least = min(least, now - last), changes++;
    last = now;
  }
  if (c.thread == 0) *c.ptr<unsigned>(0) = least;
}
