// Observes PyTorch's calls of cuBLAS's products and cuDNN's convolutions. Their kernels have no PTX, but the functions'
// documentation says which operands are only read.
#pragma once
#include <array>

#include "captures.h"

namespace rewriter {

// Stands between a library and a function that it imports. Each of its `count` parameters is an integer or a pointer,
// and so is passed as one word. While a graph is captured, describe is given those words.
template <Name name, size_t count, auto describe, class = std::make_index_sequence<count>>
class Observer;

template <size_t>
using Word = uint64_t;

inline std::atomic<uint64_t> library_calls = 0;

template <Name name, size_t count, auto describe, size_t... i>
class Observer<name, count, describe, std::index_sequence<i...>> {
 public:
  static void attach(const LoadedLibrary& library) {
    void* const own = library.symbol(name.text);
    // The library may be calling a preloaded replacement, which must not be bypassed.
    void* const global = dlsym(RTLD_DEFAULT, name.text);
    if (!own || (global && global != own)) return;
    original_ = reinterpret_cast<decltype(original_)>(own);
    library.redirect(name.text, reinterpret_cast<void*>(&call));
  }

 private:
  static int call(Word<i>... arguments) {
    if (!the<Captures>().any_active()) return original_(arguments...);
    const uint64_t words[] = {arguments...};
    LibraryCall::current = describe(words);
    LibraryCall::current.number = ++library_calls;
    const int status = original_(arguments...);
    LibraryCall::current = {};
    return status;
  }

  static inline decltype(&call) original_ = nullptr;
};

// The template's arguments are the indices of the product's matrices among its parameters.
template <size_t a, size_t b, size_t result>
LibraryCall describe_product(const uint64_t* words) {
  const auto input = [&](size_t index) { return words[index] == words[result] ? 0 : words[index]; };
  return {.inputs = {input(a), input(b)}};
}

// This is cudnnBackendGetAttribute, or null.
inline int (*get_cudnn_attribute)(uint64_t descriptor, int name, int type, int64_t capacity, int64_t* count, void* to);

// Describes a call of cudnnBackendExecute, whose third parameter lists the tensors.
inline LibraryCall describe_cudnn_operation(const uint64_t* words) {
  // These are from cudnn_graph.h, which the toolkit does not have.
  constexpr int kUniqueIds = 1000, kDataPointers = 1001, kInt64 = 3, kVoidPointer = 6;
  // PyTorch gives these IDs to the tensors of a convolution, and of each of its gradients.
  constexpr std::array<uint64_t, 3> kConvolutionIds = {'x', 'y', 'w'};

  // A longer list would fill the fourth place too.
  std::array<uint64_t, 4> ids, addresses;
  const auto get = [&](int name, int type, auto& list) {
    int64_t count = 0;
    return get_cudnn_attribute(words[2], name, type, list.size(), &count, list.data()) == 0 && count == 3;
  };
  if (!get(kUniqueIds, kInt64, ids) || !get(kDataPointers, kVoidPointer, addresses) ||
      !std::is_permutation(kConvolutionIds.begin(), kConvolutionIds.end(), ids.begin())) {
    return {};
  }
  return {.convolved = {addresses[0], addresses[1], addresses[2]}};
}

// Starts observing if the program has loaded PyTorch by now.
inline void observe_library_calls() {
  static std::atomic<bool> found = false;
  if (found) return;
  const auto torch = LoadedLibrary::find("libtorch_cuda.so");
  if (!torch || found.exchange(true)) return;
  Observer<"cublasLtMatmul", 16, describe_product<3, 5, 10>>::attach(*torch);
  Observer<"cublasSgemm_v2", 14, describe_product<7, 9, 12>>::attach(*torch);
  Observer<"cublasDgemm_v2", 14, describe_product<7, 9, 12>>::attach(*torch);
  Observer<"cublasGemmEx", 19, describe_product<7, 10, 14>>::attach(*torch);
  Observer<"cublasSgemmStridedBatched", 18, describe_product<7, 10, 14>>::attach(*torch);
  Observer<"cublasDgemmStridedBatched", 18, describe_product<7, 10, 14>>::attach(*torch);
  Observer<"cublasGemmStridedBatchedEx", 23, describe_product<7, 11, 16>>::attach(*torch);
  get_cudnn_attribute = reinterpret_cast<decltype(get_cudnn_attribute)>(torch->symbol("cudnnBackendGetAttribute"));
  if (get_cudnn_attribute) Observer<"cudnnBackendExecute", 3, describe_cudnn_operation>::attach(*torch);
}

}  // namespace rewriter
