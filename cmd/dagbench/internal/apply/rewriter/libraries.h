// Observes PyTorch's calls of cuBLAS's products and cuDNN's convolutions. Their kernels have no PTX, but the functions'
// documentation says which operands are only read.
#pragma once
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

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

// A variant pack lists the tensors of one of cuDNN's operations. cuDNN cannot be asked what a pack holds, but PyTorch
// fills one in for each operation, just before it runs that in the same thread.
struct VariantPack {
  uint64_t descriptor = 0;
  // Each is all zeros unless the pack has three tensors.
  std::array<uint64_t, 3> ids{}, addresses{};
};

inline thread_local VariantPack latest_pack;

// Notes a call of cudnnBackendSetAttribute, which launches nothing.
inline LibraryCall note_cudnn_attribute(const uint64_t* words) {
  // These are from cudnn_graph.h, which the toolkit does not have.
  constexpr int kUniqueIds = 1000, kDataPointers = 1001;
  const uint64_t descriptor = words[0], count = words[3];
  const int name = static_cast<int>(words[1]);
  const auto* const values = reinterpret_cast<const void*>(words[4]);
  if (name != kUniqueIds && name != kDataPointers) return {};

  if (latest_pack.descriptor != descriptor) latest_pack = {descriptor};
  auto& list = name == kUniqueIds ? latest_pack.ids : latest_pack.addresses;
  list = {};
  if (values && count == list.size()) std::memcpy(list.data(), values, sizeof list);
  return {};
}

// Describes a call of cudnnBackendExecute, whose third parameter is a variant pack.
inline LibraryCall describe_cudnn_operation(const uint64_t* words) {
  // PyTorch gives these IDs to the tensors of a convolution, and of each of its gradients.
  constexpr std::array<uint64_t, 3> kConvolutionIds = {'x', 'y', 'w'};
  const VariantPack pack = std::exchange(latest_pack, {});
  if (pack.descriptor != words[2] || !std::ranges::is_permutation(pack.ids, kConvolutionIds)) return {};
  return {.convolved = pack.addresses};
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
  Observer<"cudnnBackendSetAttribute", 5, note_cudnn_attribute>::attach(*torch);
  Observer<"cudnnBackendExecute", 3, describe_cudnn_operation>::attach(*torch);
}

}  // namespace rewriter
