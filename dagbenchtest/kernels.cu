// Ordinary kernels for the corner cases of kernel tasks. kernels.go has the formulas for their expected outputs.

__device__ unsigned globalIndex() {
  const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  return block * blockDim.x * blockDim.y * blockDim.z + thread;
}

// Adds the thread's six indices to its word, as one hexadecimal digit each.
__global__ void coordinates(unsigned* out, const unsigned* __restrict__ in) {
  const unsigned i = globalIndex();
  out[i] = in[i] +
           (threadIdx.x | threadIdx.y << 4 | threadIdx.z << 8 | blockIdx.x << 12 | blockIdx.y << 16 | blockIdx.z << 20);
}

// Each round adds three times the next thread's word to each word, through dynamic shared memory. The block's first
// word is broadcast through static shared memory. Blocks past the end return before any barrier.
__global__ void rotate(unsigned* out, const unsigned* in, unsigned blocks, int rounds) {
  extern __shared__ unsigned ring[];
  __shared__ unsigned first;
  if (blockIdx.x >= blocks) return;
  unsigned word = in[globalIndex()];
  if (threadIdx.x == 0) first = word;
  for (int round = 0; round < rounds; round++) {
    ring[threadIdx.x] = word;
    __syncthreads();
    word += 3 * ring[(threadIdx.x + 1) % blockDim.x];
    __syncthreads();
  }
  out[globalIndex()] = word ^ first;
}

// Both loads are non-coherent, but a lifted body may keep only that of `factors`: other tasks write `in`. Each thread
// reads a word that another block wrote.
__global__ void scaled(unsigned* out, const unsigned* in, const unsigned* factors, unsigned count) {
  const unsigned i = globalIndex();
  out[i] = __ldg(&in[count - 1 - i]) * __ldg(&factors[i]) + i;
}

// This struct has padding in the middle and at the end.
struct Affine {
  signed char shift;
  unsigned* out;
  unsigned short factors[3];
  double scale;
  const unsigned* in;
  unsigned count;
};

template <class T>
__global__ void affine(T bias, Affine a) {
  const unsigned i = globalIndex();
  if (i < a.count) a.out[i] = a.in[i] * a.factors[i % 3] + a.shift + unsigned(a.scale * bias);
}

__constant__ unsigned weights[4];
// Every run must start with these variables at their initial values, which come from the graph or from this source.
__device__ unsigned total;
__device__ unsigned visits = 7;

__global__ void weigh(const unsigned* in) {
  atomicAdd(&total, in[globalIndex()] * weights[threadIdx.x % 4]);
  if (threadIdx.x == 0) atomicAdd(&visits, 1);
}

__global__ void publish(unsigned* out) { out[globalIndex()] = total + visits * globalIndex(); }

// This kernel reads %smid, so it cannot be lifted into a body.
__global__ void placed(unsigned* out, const unsigned* in) {
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  out[globalIndex()] = 5 * in[globalIndex()] + (sm >> 20);
}

// Each block writes one word, from the word of the block after it.
__global__ void perBlock(unsigned* out, const unsigned* in) {
  const unsigned block = blockIdx.x + gridDim.x * blockIdx.y;
  if (threadIdx.x == blockDim.x - 1) out[block] = 3 * in[(block + 1) % (gridDim.x * gridDim.y)] + blockIdx.y;
}
