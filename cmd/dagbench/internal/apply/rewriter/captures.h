// Follows stream captures, to learn which of PyTorch's tensors were alive when each node was made.
#pragma once
#include <shared_mutex>
#include <thread>

#include "node.h"
#include "products.h"

namespace rewriter {

struct Capture {
  struct Stamp {
    uint64_t time;
    size_t fingerprint;
    Product product;
  };

  uint64_t start = 0;     // a time, as for a Tensor
  bool was_alone = true;  // whether no other capture was under way at any time during this one
  std::unordered_map<CUgraphNode, Stamp> stamps;
  std::vector<Tensor> tensors;
};

// What cuStreamGetCaptureInfo says about a stream.
struct CaptureState {
  explicit CaptureState(CUstream stream) {
    // The version that takes edge data became the default in CUDA 13.
#if CUDA_VERSION < 13000
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#endif
    CUstreamCaptureStatus status;
    const CUgraphEdgeData* edges;
    // Asking about the legacy stream is an error while another stream captures.
    active = stream != CU_STREAM_LEGACY &&
             DRIVER(cuStreamGetCaptureInfo)(stream, &status, &id, nullptr, &latest, &edges, &count) == CUDA_SUCCESS &&
             status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }

  bool active;
  cuuint64_t id = 0;
  // The nodes that the stream's next node will follow.
  const CUgraphNode* latest = nullptr;
  size_t count = 0;
};

// A program may capture a small graph for every step. So until it has a tensor, its captures are only counted.
class Captures {
 public:
  // A thread shares this while it begins a capture. So no capture can begin while another thread holds it alone.
  std::shared_mutex starting;

  bool any_active() const { return any_active_; }

  void begun(CUstream stream) {
    const bool has_tensors = the<Tensors>().now() > 0;
    const cuuint64_t id = has_tensors ? CaptureState(stream).id : 0;
    const std::lock_guard hold(lock_);
    Active& added = active_.emplace_back(Active{origin_of(stream), id, nullptr});
    if (has_tensors) {
      added.capture = std::make_shared<Capture>();
      added.capture->start = the<Tensors>().begin_history();
    }
    for (const Active& active : active_) {
      if (active.capture && active_.size() > 1) active.capture->was_alone = false;
    }
    any_active_ = true;
  }

  // Notes the time at which a stream's latest node was made.
  void stamp(CUstream stream, uint64_t time) {
    if (time == 0) return;
    const CaptureState state(stream);
    if (!state.active || state.count != 1) return;
    const Capture::Stamp stamp{time, Node(state.latest[0]).fingerprint(), Products::current};
    const std::lock_guard hold(lock_);
    const auto active = std::ranges::find(active_, state.id, &Active::id);
    // A call that makes no node, such as an empty copy, leaves an earlier node as the latest.
    if (active != active_.end() && active->capture) active->capture->stamps.try_emplace(state.latest[0], stamp);
  }

  // The graph is null if the capture has failed.
  void ended(CUstream stream, CUgraph graph) {
    const std::lock_guard hold(lock_);
    const auto active = std::ranges::find(active_, origin_of(stream), &Active::origin);
    if (active == active_.end()) return;
    const std::shared_ptr<Capture> capture = active->capture;
    active_.erase(active);
    any_active_ = !active_.empty();
    if (!capture) return;
    capture->tensors = the<Tensors>().end_history(capture->start);
    if (graph) finished_[graph] = capture;
  }

  void destroyed(CUgraph graph) {
    const std::lock_guard hold(lock_);
    finished_.erase(graph);
  }

  // Returns the capture that made a graph, or an empty one.
  std::shared_ptr<const Capture> of(CUgraph graph) {
    const std::lock_guard hold(lock_);
    return finished_.contains(graph) ? finished_[graph] : std::make_shared<Capture>();
  }

 private:
  // The stream on which a capture began. All threads' default streams have the same handle.
  using Origin = std::pair<CUstream, std::thread::id>;

  struct Active {
    Origin origin;
    cuuint64_t id;
    std::shared_ptr<Capture> capture;  // null if there were no tensors
  };

  static Origin origin_of(CUstream stream) {
    return {stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
  }

  std::mutex lock_;
  std::atomic<bool> any_active_ = false;
  std::vector<Active> active_;
  std::unordered_map<CUgraph, std::shared_ptr<Capture>> finished_;
};

}  // namespace rewriter
