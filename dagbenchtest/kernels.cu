// Ordinary kernels for the corners of kernel tasks. kernels.go has their formulas.

__device__ unsigned globalIndex() {
  const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  return block * blockDim.x * blockDim.y * blockDim.z + thread;
}

// Adds to each word a digit for each of its thread's six indices.
__global__ void coordinates(unsigned* out, const unsigned* __restrict__ in) {
  const unsigned i = globalIndex();
  out[i] = in[i] +
           (threadIdx.x | threadIdx.y << 4 | threadIdx.z << 8 | blockIdx.x << 12 | blockIdx.y << 16 | blockIdx.z << 20);
}

// Each round adds to a word its neighbour in the block, through dynamic shared memory. The first word goes to all
// through static. Blocks past the end return before any barrier.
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

// It has padding in the middle and at the end.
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
// Every run must find these as the graph and the source set them.
__device__ unsigned total;
__device__ unsigned visits = 7;

__global__ void weigh(const unsigned* in) {
  atomicAdd(&total, in[globalIndex()] * weights[threadIdx.x % 4]);
  if (threadIdx.x == 0) atomicAdd(&visits, 1);
}

__global__ void publish(unsigned* out) { out[globalIndex()] = total + visits * globalIndex(); }

// No worker can stand in for a kernel that asks which SM it is on.
__global__ void placed(unsigned* out, const unsigned* in) {
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  out[globalIndex()] = 5 * in[globalIndex()] + (sm >> 20);
}
