// Programs with a main loop, for --step. Their kernels are in loops.cu.
#pragma once
#include <algorithm>
#include <array>

#include "standin.h"

inline float* allocate_floats(size_t count) {
  // Spare memory after it keeps any two arrays from being adjacent.
  CUdeviceptr base = address(new float[count + 64]{});
  call("cuMemAlloc_v2", cuMemAllocAsync_params{&base, count * sizeof(float), nullptr});
  return handle<float*>(base);
}

// The file that the kernels are loaded from.
inline std::string loops_file = "loops";

// Launches a kernel of loops.cu, and runs effect in its place.
template <class... Arguments>
void launch_loop_kernel(const char* symbol, unsigned blocks, unsigned threads, std::function<void()> effect,
                        Arguments... arguments) {
  Library& library = open_library(loops_file, symbol);
  library.parameter_bytes = {sizeof arguments...};
  void* pointers[] = {&arguments...};
  call("cuLaunchKernel", cuLaunchKernel_params{library.kernel(), blocks, 1, 1, threads, 1, 1, 0, nullptr, pointers}, [&] {
    load_lazily(library);
    effect();
  });
}

inline void probe(float* heat, float* dye, float* reading, int at) {
  launch_loop_kernel("_Z5probePKfS0_Pfi", 1, 1, [=] { *reading = heat[at] + dye[at]; }, heat, dye, reading, at);
}

// Two fields swap at each step, the time step changes, and a probe moves.
inline void run_stepper(int steps) {
  constexpr int n = 16384;
  float* heat[] = {allocate_floats(n), allocate_floats(n)};
  float* dye = allocate_floats(n);
  float* readings = allocate_floats(steps);
  std::vector<float> input(n);
  for (int i = 0; i < n; i++) input[i] = i * 7919 % 1000;
  copy("cuMemcpyHtoD_v2", heat[0], input.data(), n * sizeof(float));
  copy("cuMemcpyHtoD_v2", dye, input.data(), n * sizeof(float));

  for (int step = 0; step < steps; step++) {
    float* in = heat[step % 2];
    float* out = heat[1 - step % 2];
    const float dt = .1f + step % 7 / 32.f;
    const auto diffuse = [=] {
      for (int i = 0; i < n; i++) out[i] = in[i] + dt * (in[std::max(i - 1, 0)] - 2 * in[i] + in[std::min(i + 1, n - 1)]);
    };
    const auto decay = [=] {
      for (int i = 0; i < n; i++) dye[i] *= 1 - dt / 64;
    };
    launch_loop_kernel("_Z7diffusePKfPfif", n / 256, 256, diffuse, in, out, n, dt);
    launch_loop_kernel("_Z5decayPfif", n / 256, 256, decay, dye, n, dt);
    probe(out, dye, readings + step, step);
  }
}

// Each token is uploaded, passes through layers that each append to a cache, and is read back. The kernels take a
// struct, and do nothing.
inline void run_decoder(int tokens) {
  constexpr int kLayers = 6;
  constexpr int kRowFloats = 8;
  struct Layer {
    float *weights, *cache;
    int length;
    float rate;
    double scale;
  };
  float* weights = allocate_floats(kLayers * 64);
  float* cache = allocate_floats(kLayers * tokens * kRowFloats);
  float* x = allocate_floats(1);
  for (int position = 0; position < tokens; position++) {
    float token = position * position;
    copy("cuMemcpyHtoD_v2", x, &token, sizeof token);
    for (int i = 0; i < kLayers; i++) {
      const Layer layer{weights + 64 * i, cache + (i * tokens + position) * kRowFloats, position + 1, 1.f / (position + 3),
                        1.0 / (position + 7)};
      launch_loop_kernel("_Z6attend5Layer", position + 1, 32, [] {}, layer);
    }
    launch_loop_kernel("_Z5decayPfif", 1, 32 + position, [] {}, allocate_floats(1), 1, 0.f);
    copy("cuMemcpyDtoH_v2", &token, x, sizeof token);
  }
}

// Each step works on a new array, which is longer than the last.
inline void run_growing(int steps) {
  for (int n = 1; n <= steps; n++) launch_loop_kernel("_Z5decayPfif", n, 1, [] {}, allocate_floats(n), n, 1.f / n);
}

// One field of a struct of two floats changes.
inline void run_rotating(int steps) {
  struct Complex {
    float real, imaginary;
  };
  float* x = allocate_floats(1);
  for (int n = 1; n <= steps; n++) launch_loop_kernel("_Z6rotatePf6float2", 1, 1, [] {}, x, Complex{1.f / n, 1});
}

// An empty struct, whose one byte is junk, comes before a struct that changes. Here it includes its padding.
inline void run_tagged(int steps) {
  float* x = allocate_floats(1);
  for (int n = 1; n <= steps; n++) {
    launch_loop_kernel("_Z6taggedPf5Empty6float2", 1, 1, [] {}, x, uint64_t(n * n % 5), std::array{1.f / n, 1.f});
  }
}

// Every field of a struct changes.
inline void run_padded(const std::string& file) {
  struct Padded {
    float rate;
    int size, counter, unused_integer;
    float unused_float;
    int zero;
    uint64_t unused_pointer;
  };
  loops_file = file;
  float* x = allocate_floats(1);
  for (int n = 1; n <= 8; n++) {
    const Padded p{1.f / n, n % 3, n, n * n % 5, 2.f + n, 0, 0x7fff12345678 + 16ul * n};
    launch_loop_kernel("_Z6paddedPf6Padded", 1, 1, [] {}, x, p);
  }
}
