// A stand-in for the functions that make PyTorch's tensors. With GENERIC it is libtorch_cpu.so, and otherwise
// libtorch_cuda.so, which calls that.
#include <cstddef>
#include <cstdint>
#include <optional>

namespace c10 {
template <class T>
struct ArrayRef {
  const T* data;
  size_t length;
};
struct DispatchKeySet {
  uint64_t bits;
};
enum class ScalarType : int8_t {};
enum class MemoryFormat : int8_t {};

// This one hands out a block that has been chosen already.
struct Allocator {
  bool (*use_block)(void*, int64_t, bool);
  void* block;
};
}  // namespace c10

namespace at::detail {
using namespace c10;
struct TensorBase {
  ~TensorBase() {}
  void* block;
};
TensorBase empty_generic(ArrayRef<int64_t> size, Allocator*, DispatchKeySet, ScalarType, std::optional<MemoryFormat>);
TensorBase empty_strided_generic(ArrayRef<int64_t> size, ArrayRef<int64_t> stride, Allocator*, DispatchKeySet, ScalarType);
}  // namespace at::detail

using namespace at::detail;

#ifdef GENERIC

TensorBase at::detail::empty_generic(ArrayRef<int64_t>, Allocator* a, DispatchKeySet, ScalarType, std::optional<MemoryFormat> f) {
  return {f == MemoryFormat{2} && a->use_block(a->block, 64, false) ? a->block : nullptr};
}

TensorBase at::detail::empty_strided_generic(ArrayRef<int64_t>, ArrayRef<int64_t>, Allocator* a, DispatchKeySet, ScalarType) {
  return {a->use_block(a->block, 64, false) ? a->block : nullptr};
}

#else

// Makes a tensor of 64 bytes: float32[2,8], or else bfloat16[32] with strides. Returns whether that worked.
extern "C" bool make_tensor(bool (*use_block)(void*, int64_t, bool), void* block, bool is_strided) {
  Allocator allocator{use_block, block};
  const int64_t sizes[] = {2, 8, 32, 1};
  if (is_strided) return empty_strided_generic({sizes + 2, 1}, {sizes + 3, 1}, &allocator, {}, ScalarType{15}).block == block;
  return empty_generic({sizes, 2}, &allocator, {}, ScalarType{6}, MemoryFormat{2}).block == block;
}

#endif
