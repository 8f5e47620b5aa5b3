// The stand-ins for cuBLAS and for PyTorch's use of it.
#pragma once
#include <cuda.h>

#include <functional>

// The handle of a product is the function that launches its kernel.
using Launcher = std::function<void(const unsigned* a, const unsigned* b, unsigned* c)>;

extern "C" {
CUmodule load_as_library(const void* image);
int cublasSgemm_v2(const Launcher* handle, int, int, int, int, int, const float*, const unsigned* a, int,
                   const unsigned* b, int, const float*, unsigned* c, int);
void multiply(const Launcher* launcher, const unsigned* a, const unsigned* b, unsigned* c);
}
