// Observes PyTorch's calls of cuBLAS's matrix products. Their kernels have no PTX, but the functions' documentation
// says that A and B are only read.
#pragma once
#include <array>

#include "memory.h"

namespace rewriter {

// One call of a product.
struct Product {
  uint64_t number = 0;  // counted from 1, or zero for no call
  // The addresses of A and B, or zero for one that is also the address of the result.
  std::array<uint64_t, 2> inputs{};
};

class Products {
 public:
  // The call that this thread is in.
  static inline thread_local Product current;

  // Starts observing if the program has loaded PyTorch by now.
  static void listen() {
    if (found_) return;
    const auto library = LoadedLibrary::find("libtorch_cuda.so");
    if (!library || found_.exchange(true)) return;
    Function<"cublasLtMatmul", 16, 3, 5, 10>::observe(*library);
    Function<"cublasSgemm_v2", 14, 7, 9, 12>::observe(*library);
    Function<"cublasDgemm_v2", 14, 7, 9, 12>::observe(*library);
    Function<"cublasGemmEx", 19, 7, 10, 14>::observe(*library);
    Function<"cublasSgemmStridedBatched", 18, 7, 10, 14>::observe(*library);
    Function<"cublasDgemmStridedBatched", 18, 7, 10, 14>::observe(*library);
    Function<"cublasGemmStridedBatchedEx", 23, 7, 11, 16>::observe(*library);
  }

 private:
  // A function has `count` parameters, and a, b and result are the indices of its matrices. Each parameter is an
  // integer or a pointer, and so is passed as one word.
  template <Name name, size_t count, size_t a, size_t b, size_t result, class = std::make_index_sequence<count>>
  struct Function;

  template <size_t>
  using Word = uint64_t;

  template <Name name, size_t count, size_t a, size_t b, size_t result, size_t... i>
  struct Function<name, count, a, b, result, std::index_sequence<i...>> {
    static int call(Word<i>... arguments) {
      const uint64_t words[] = {arguments...};
      const auto input = [&](size_t index) { return words[index] == words[result] ? 0 : words[index]; };
      current = {++calls_, {input(a), input(b)}};
      const int status = original(arguments...);
      current = {};
      return status;
    }

    static void observe(const LoadedLibrary& library) {
      void* const own = library.symbol(name.text);
      // PyTorch may be calling a preloaded replacement, which must not be bypassed.
      void* const global = dlsym(RTLD_DEFAULT, name.text);
      if (!own || (global && global != own)) return;
      original = reinterpret_cast<decltype(original)>(own);
      library.redirect(name.text, reinterpret_cast<void*>(&call));
    }

    static inline decltype(&call) original = nullptr;
  };

  static inline std::atomic<bool> found_ = false;
  static inline std::atomic<uint64_t> calls_ = 0;
};

}  // namespace rewriter
