#include "table.cuh"
__constant__ float weights[2];
__global__ void smooth(Table t, int step, bool last) { t.out[step] = weights[last] * t.scale[0] * SCALE; }
template <class T> __global__ void put(T* out, T value) { *out = value; }
