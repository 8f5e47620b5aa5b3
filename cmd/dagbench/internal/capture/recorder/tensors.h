// Collects what PyTorch says about its tensors: where its allocator puts them, and the type and shape that each is
// made with. The allocator knows only sizes, so this also puts itself in the way of the two functions that call it for
// a new tensor.
#pragma once
#include <mutex>
#include <string>
#include <utility>

#include "inject/pytorch.h"

namespace recorder {

using namespace inject;

struct DescribedTensor : TensorReport {
  std::string type_and_shape;  // as in "float32[8,128]", or empty if the block is not known to be one tensor
};

class TensorQueue {
 public:
  // The queue is never destroyed, since the program may free tensors as it exits.
  static TensorQueue& instance() {
    static TensorQueue* const queue = new TensorQueue;
    return *queue;
  }

  // Starts listening if the program has loaded PyTorch by now.
  void attach() {
    // at::detail::empty_generic and at::detail::empty_strided_generic. A mangled name fixes the parameters' types.
    constexpr char kEmpty[] =
        "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE"
        "St8optionalINS1_12MemoryFormatEE";
    constexpr char kEmptyStrided[] =
        "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetE"
        "NS1_10ScalarTypeE";
    PyTorchListener::instance().attach(enqueue);
    if (is_redirected_) return;
    const auto library = LoadedLibrary::find("libtorch_cuda.so");
    if (!library) return;
    is_redirected_ = true;
    empty_ = reinterpret_cast<decltype(&empty)>(library->symbol(kEmpty));
    empty_strided_ = reinterpret_cast<decltype(&empty_strided)>(library->symbol(kEmptyStrided));
    if (empty_) library->redirect(kEmpty, reinterpret_cast<void*>(&empty));
    if (empty_strided_) library->redirect(kEmptyStrided, reinterpret_cast<void*>(&empty_strided));
  }

  // Returns the reports that have arrived since the last call, in order.
  std::vector<DescribedTensor> take() {
    const std::lock_guard hold(lock_);
    return std::exchange(reports_, {});
  }

 private:
  // These are passed and returned as at::TensorBase, c10::IntArrayRef and std::optional<c10::MemoryFormat> are.
  struct Tensor {
    ~Tensor() {}
    void* implementation;
  };
  struct Dimensions {
    const int64_t* sizes;
    size_t count;
  };
  struct MemoryFormat {
    int8_t value;
    bool is_set;
  };

  // While a Making exists, its thread is making that tensor.
  class Making {
   public:
    Making(Dimensions shape, int8_t type) : shape_(shape), type_(type) { current = this; }
    ~Making() { current = nullptr; }

    std::string type_and_shape() const {
      // These are in the order of c10::ScalarType. The empty ones are quantised.
      constexpr std::string_view kTypes[] = {"uint8",   "int8",    "int16",     "int32",     "int64",      "float16",
                                             "float32", "float64", "complex32", "complex64", "complex128", "bool",
                                             "",        "",        "",          "bfloat16"};
      if (size_t(type_) >= std::size(kTypes) || kTypes[type_].empty()) return "";
      std::string sizes;
      for (const int64_t size : std::span(shape_.sizes, shape_.count)) {
        sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
      }
      return std::string(kTypes[type_]) + "[" + sizes + "]";
    }

    static inline thread_local const Making* current = nullptr;

   private:
    Dimensions shape_;
    int8_t type_;
  };

  static Tensor empty(Dimensions shape, void* allocator, uint64_t keys, int8_t type, MemoryFormat format) {
    const Making making(shape, type);
    return instance().empty_(shape, allocator, keys, type, format);
  }

  static Tensor empty_strided(Dimensions shape, Dimensions strides, void* allocator, uint64_t keys, int8_t type) {
    const Making making(shape, type);
    return instance().empty_strided_(shape, strides, allocator, keys, type);
  }

  static void enqueue(const TensorReport& report) {
    const std::lock_guard hold(instance().lock_);
    instance().reports_.push_back({report, Making::current ? Making::current->type_and_shape() : ""});
  }

  bool is_redirected_ = false;
  decltype(&empty) empty_ = nullptr;
  decltype(&empty_strided) empty_strided_ = nullptr;

  // The allocator reports while it holds a lock of its own. So reports are only queued, and never wait for the
  // process's lock, whose holder may be waiting for the GPU.
  std::mutex lock_;
  std::vector<DescribedTensor> reports_;
};

}  // namespace recorder
