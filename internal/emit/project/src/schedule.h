// The ops of a run, as plan/schedule.txt lists them. They are stored as text and not as C++, because there may be
// millions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "driver.h"
#include "parameter_values.h"

namespace emitted_impl {

// Sizes the grid of a device-sized task: the host reads its extent back, and launches just enough blocks.
struct SizeReadBack {
  CUdeviceptr extent = 0;  // the address of the 32-bit extent, which counts the task's blocks or items
  uint32_t task = 0;
  uint64_t max_extent = 0;
  // Each item has `unit` inner iterations, and each block runs `grain` of them.
  uint64_t unit = 0;
  uint64_t grain = 0;
  // If this is not zero, the items' lengths are unknown, and there is one block per `grain` items. However, a few
  // items may each be very long, so the grid has at least `unit` blocks per item, up to this many blocks.
  uint64_t enough_blocks = 0;

  uint64_t blocks_for(uint64_t items) const {
    if (enough_blocks) return std::max(ceil_div(items, grain), std::min(items * unit, enough_blocks));
    return ceil_div(items * unit, grain);
  }
};

struct Launch {
  const Kernel* kernel = nullptr;
  CUfunction function = nullptr;
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned shared = 0;    // bytes of dynamic shared memory per block
  bool pdl = false;       // programmatic dependent launch: it may start before the previous kernel has ended
  bool resident = false;  // its blocks wait for each other, so all must fit on the device at once
  bool cooperative = false;
  std::vector<uint64_t> args;
  std::vector<void*> params;            // pointers into args
  std::optional<size_t> condition_arg;  // the index of the arg that says where to write its loop's condition
  std::unique_ptr<SizeReadBack> sized;

  // Returns the launch's configuration, without attributes.
  CUlaunchConfig config(CUstream stream) const {
    return {grid[0], grid[1], grid[2], block[0], block[1], block[2], shared, stream, nullptr, 0};
  }
};

struct Signal;

// One operation of a run, on a stream or as a node of a CUDA graph.
struct Op {
  enum Kind { kLaunch, kCopy, kMemset, kWait, kGraph, kRepeat, kWhile, kIf };
  // The words that a Patch can change. The grid's are followed by y and z, and the first argument by the others.
  enum Word { kDst, kSrc, kBytes, kExtent, kGrid, kFirstArg = kGrid + 3 };

  Kind kind = kWait;
  size_t stream = 0;
  std::vector<size_t> after;  // the indices of the earlier ops in its block that it waits for

  // For a loop, this is the kernel that tests the condition before the first iteration, if there is one.
  Launch launch;

  // These describe a copy or a memset.
  CUdeviceptr dst = 0;
  CUdeviceptr src = 0;
  size_t bytes = 0;
  size_t chunk = 0;      // if not zero, a copy is split into pieces of at most this many bytes
  bool on_host = false;  // the host copies with memcpy, once the stream is idle
  unsigned char value = 0;

  size_t iterations = 0;  // the total for kRepeat, and otherwise the number that run each time the condition is true
  std::vector<Op> ops;    // the nodes of a CUDA graph, or one iteration of a loop

  std::vector<Patch> patches;

  // The Runner sets these.
  uint64_t condition = 0;          // where a loop's kernels write its condition
  std::vector<CUgraphNode> nodes;  // in a CUDA graph, the nodes of an op that has patches
  Signal* signal = nullptr;        // only if another op waits for this one
  CUgraphExec exec = nullptr;
  volatile uint32_t* read_back = nullptr;  // the pinned word where the host reads a condition or an extent

  bool is_loop() const { return kind == kRepeat || kind == kWhile || kind == kIf; }
  size_t piece_bytes() const { return chunk ? chunk : bytes; }
  void set_word(int word, uint64_t to);
};

struct Schedule {
  std::vector<Op> run;
  // The CUDA graphs that kernels launch. The dst of each is where the kernels find its handle.
  std::vector<Op> device_graphs;
};

// What the schedule's labels stand for.
struct Labels {
  std::unordered_map<std::string_view, int32_t> buffers;  // indices
  std::unordered_map<std::string_view, CUdeviceptr> tables;
  std::unordered_map<std::string_view, std::pair<const Kernel*, CUfunction>> kernels;
};

// Parses the plan's schedule, for buffers at those addresses. An error names the line.
Schedule read_schedule(const Plan& plan, const Labels& labels, const std::vector<CUdeviceptr>& buffers,
                       const ParameterValues& values);

// Tells the kernels that test a loop where to write its condition. The value is the address of a word of host memory,
// or the handle of a conditional node. It returns the value that they had.
uint64_t set_condition_argument(Op& loop, uint64_t value);

}  // namespace emitted_impl
