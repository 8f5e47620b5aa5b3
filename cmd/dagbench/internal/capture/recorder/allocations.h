// Tracks all the program's allocations, and the tensors in them.
#pragma once
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "tensors.h"
#include "textures.h"
#include "write_watch.h"

namespace recorder {

// kMapped is device memory from cuMemMap, kPinned is page-locked host memory, and kArray is a CUDA array.
enum class Space { kDevice, kMapped, kPinned, kManaged, kArray };

struct Allocation {
  // Returns whether the host can read and write it without calling the driver.
  bool host_visible() const { return space == Space::kPinned || space == Space::kManaged; }

  // Returns the pages that may be made read-only. Memory that the program has registered shares its first and last
  // pages with the program's other data.
  Span watchable_pages() const {
    const Span addresses{base, base + bytes};
    return is_registered ? pages_within(addresses) : pages_around(addresses);
  }

  // Appends those parts of some spans of addresses that lie in it, as offsets.
  void append_offsets(std::vector<Span>& offsets, const std::vector<Span>& addresses) const {
    for (const Span s : addresses) {
      const Span inside = s.intersection({base, base + bytes});
      if (!inside.is_empty()) offsets.push_back({inside.from - base, inside.to - base});
    }
  }

  CUdeviceptr base;
  uint64_t bytes;
  Space space;
  uint64_t handle;   // identifies the physical memory behind a mapping, or a CUDA array
  uint64_t ordinal;  // the number of allocations that the program made before it
  // These are set once it has held any tensor, and one that was allocated during a stream capture.
  bool held_tensors = false;
  bool held_captured_tensors = false;
  bool is_registered = false;  // with cuMemHostRegister

  // What the region has done with it.
  struct InRegion {
    uint64_t id = 0;  // its number in the log, or zero until the region uses it
    bool is_earlier = false;
    bool is_download_target = false;
    bool is_pointed_to = false;  // by an address in memory, so that any kernel may reach it
    // What host-visible memory held when the host last waited, unless a task has used it since.
    std::optional<std::string> settled;
    SeenWrites seen;  // since then, as offsets
  } region = {};
};

// A tensor, or a whole allocation.
struct Block {
  CUdeviceptr base;
  uint64_t bytes;
};

// Returns the entry of a map, by base address, whose memory contains an address. bytes_of gives a value's size.
template <class Map, class Size>
auto find_containing(Map& by_base, CUdeviceptr address, Size bytes_of) -> decltype(&*by_base.begin()) {
  const auto next = by_base.upper_bound(address);
  if (next == by_base.begin()) return nullptr;
  auto& entry = *std::prev(next);
  return address - entry.first < uint64_t(std::invoke(bytes_of, entry.second)) ? &entry : nullptr;
}

class Allocations {
 public:
  void allocated(CUdeviceptr base, uint64_t bytes, Space space, uint64_t handle = 0) {
    if (bytes == 0) return;
    allocations_[base] = {.base = base, .bytes = bytes, .space = space, .handle = handle, .ordinal = count_++};
    changes_.push_back(allocate_event(allocations_[base]));
    // PyTorch may be loaded after the driver starts, but it must allocate before it has any tensor to report.
    TensorQueue::instance().attach();
  }

  // Forgets every allocation that starts in the given range.
  void freed(CUdeviceptr base, uint64_t bytes = 1) {
    for (auto a = allocations_.lower_bound(base); a != allocations_.end() && a->first - base < bytes;) {
      changes_.push_back(event("free").number("address", a->first));
      settled_.erase(a->first);
      a = allocations_.erase(a);
    }
  }

  void clear() { freed(0, UINT64_MAX); }

  // Returns the events of the allocations and tensors that have come and gone since the last call.
  std::vector<JsonObject> take_changes() {
    for (const DescribedTensor& report : TensorQueue::instance().take()) track_tensor(report);
    return std::exchange(changes_, {});
  }

  Allocation* find(CUdeviceptr address) {
    auto* entry = find_containing(allocations_, address, &Allocation::bytes);
    return entry ? &entry->second : nullptr;
  }

  // Returns the tensor that holds an address, or the allocation if that is not PyTorch's.
  std::optional<Block> block_of(CUdeviceptr address) {
    const Allocation* a = find(address);
    if (!a) return std::nullopt;
    if (!a->held_tensors || a->held_captured_tensors || missed_tensors_) return Block{a->base, a->bytes};
    const auto* tensor = find_containing(tensors_, address, &DescribedTensor::bytes);
    if (!tensor) return std::nullopt;
    return Block{tensor->first, uint64_t(tensor->second.bytes)};
  }

  // Notes a call that may write to any tensor.
  void work_issued() { unwritten_tensors_.clear(); }

  // Returns whether an address is in memory that only the device can access, which includes modules' variables.
  bool is_device_only(CUdeviceptr address) {
    if (const Allocation* a = find(address)) return !a->host_visible();
    unsigned type = 0;
    return DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_DEVICE;
  }

  // The number of stream captures that are in progress.
  int stream_captures = 0;

 protected:
  static JsonObject allocate_event(const Allocation& a) {
    return event("allocate").number("address", a.base).number("bytes", a.bytes).number("ordinal", a.ordinal);
  }

  static JsonObject tensor_event(const DescribedTensor& t) {
    return event("allocate")
        .number("address", t.address)
        .number("bytes", t.bytes)
        .flag("tensor", true)
        .text("typeAndShape", t.type_and_shape);
  }

  std::map<CUdeviceptr, Allocation> allocations_;   // by base address
  std::map<CUdeviceptr, DescribedTensor> tensors_;  // the live ones, by address
  std::set<CUdeviceptr> unwritten_tensors_;         // those that no work has been issued since
  std::set<CUdeviceptr> settled_;                   // the allocations whose region.settled is set
  bool missed_tensors_ = false;

 private:
  void track_tensor(const DescribedTensor& report) {
    // The totals differ if a block was ever handed out or taken back without a report.
    tensor_bytes_[report.device] += report.bytes;
    if (tensor_bytes_[report.device] != report.total_bytes) missed_tensors_ = true;

    if (report.bytes <= 0) {
      tensors_.erase(report.address);
      changes_.push_back(event("free").number("address", report.address).flag("tensor", true));
      return;
    }
    const bool captured = stream_captures > 0;
    tensors_[report.address] = report;
    unwritten_tensors_.insert(report.address);
    changes_.push_back(tensor_event(report).flag("captured", captured));
    if (Allocation* a = find(report.address)) {
      a->held_tensors = true;
      a->held_captured_tensors |= captured;
    }
  }

  uint64_t count_ = 0;
  std::map<int, uint64_t> tensor_bytes_;  // the sum of the live tensors' sizes, by device
  std::vector<JsonObject> changes_;
};

}  // namespace recorder
