// The kernels of the programs in loops.h.

__global__ void diffuse(const float* __restrict__ in, float* __restrict__ out, int n, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + dt * (in[max(i - 1, 0)] - 2 * in[i] + in[min(i + 1, n - 1)]);
}

__global__ void decay(float* dye, int n, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) dye[i] *= 1 - dt / 64;
}

__global__ void probe(const float* heat, const float* dye, float* reading, int at) { *reading = heat[at] + dye[at]; }

struct Layer {
  const float* weights;
  float* cache;
  int length;
  float rate;
  double scale;
};

__global__ void attend(Layer layer) {
  if (blockIdx.x < layer.length) layer.cache[0] = layer.rate * layer.scale * layer.weights[blockIdx.x];
}

__global__ void rotate(float* x, float2 by) { *x = *x * by.x + by.y; }

struct Empty {};

__global__ void tagged(float* x, Empty, float2 by) { *x = *x * by.x + by.y; }

struct Padded {
  float rate;
  int size, counter, unused_integer;
  float unused_float;
  void* unused_pointer;
};

__global__ void padded(float* x, Padded p) { x[0] = p.rate * p.size; }
