// Describes a CUDA graph to dagbench, as the type graph in protocol.go.
#pragma once
#include <set>

#include "captures.h"
#include "inject/json.h"

namespace rewriter {

struct Edges {
  std::vector<CUgraphNode> from, to;
  std::vector<CUgraphEdgeData> data;
};

inline Edges edges_of(CUgraph graph) {
  // The version that takes edge data became the default in CUDA 13.
#if CUDA_VERSION < 13000
#define cuGraphGetEdges cuGraphGetEdges_v2
#endif
  size_t count = 0;
  CHECKED_CALL(cuGraphGetEdges, graph, nullptr, nullptr, nullptr, &count);
  Edges e{std::vector<CUgraphNode>(count), std::vector<CUgraphNode>(count), std::vector<CUgraphEdgeData>(count)};
  if (count > 0) CHECKED_CALL(cuGraphGetEdges, graph, e.from.data(), e.to.data(), e.data.data(), &count);
  return e;
}

class Description {
 public:
  // Only one Description may exist at a time, since it numbers the images that it is the first to mention.
  Description(CUgraph graph, CUcontext context, CUdevice device)
      : nodes(nodes_of(graph)), context_(context), capture_(the<Captures>().of(graph)) {
    for (size_t i = 0; i < nodes.size(); i++) indices_[nodes[i]] = i;
    std::vector<JsonObject> described;
    for (const CUgraphNode node : nodes) described.push_back(describe_node(node));

    std::vector<JsonObject> tensors;
    for (const Tensor& t : capture_->tensors) {
      if (t.device != device) continue;
      tensors.push_back(extent(t.address, t.bytes).number("allocated", t.allocated).number("freed", t.freed));
    }
    json.list("nodes", described)
        .list("edges", describe_edges(edges_of(graph)))
        .list("images", images_)
        .list("allocations", allocations_)
        .list("foreign", foreign_)
        .list("tensors", tensors)
        .number("start", capture_->start)
        .flag("alone", capture_->was_alone);
  }

  // Messages refer to the nodes by their indices here.
  const std::vector<CUgraphNode> nodes;
  JsonObject json;
  // The contents of the new images, which follow the message.
  std::vector<Bytes> attachments;
  // This says why the graph cannot have a second form, or is empty.
  std::string obstacle;

 private:
  static JsonObject extent(uint64_t address, uint64_t bytes) {
    return JsonObject().number("address", address).number("bytes", bytes);
  }

  // Returns the path of the shared library that holds an address, or "".
  static std::string file_at(const void* address) {
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : "";
  }

  JsonObject describe_node(CUgraphNode handle) {
    const Node node(handle);
    // Such nodes have handles or addresses that belong to this graph alone.
    if (node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) obstacle = "it has a conditional node";
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      obstacle = "it has nodes that allocate or free memory";
    }
    JsonObject out = JsonObject().text("kind", node.kind).hex("arguments", node.arguments).number("bytes", node.bytes);
    if (node.kind == "kernel") describe_kernel(handle, out);
    const auto stamp = capture_->stamps.find(handle);
    if (stamp != capture_->stamps.end() && stamp->second.fingerprint == node.fingerprint()) {
      out.number("time", stamp->second.time).object("call", describe_call(stamp->second.call));
    }
    for (size_t i = 0; i < node.words(); i++) describe_address(node.word(i));
    return out;
  }

  static JsonObject describe_call(const LibraryCall& call) {
    const auto extents = [](const auto& addresses) {
      std::vector<JsonObject> list;
      for (const uint64_t address : addresses) {
        if (address != 0) list.push_back(extent(address, 1));
      }
      return list;
    };
    return JsonObject()
        .number("number", call.number)
        .list("inputs", extents(call.inputs))
        .list("convolved", extents(call.convolved));
  }

  std::vector<JsonObject> describe_edges(const Edges& e) const {
    std::vector<JsonObject> described;
    for (size_t i = 0; i < e.data.size(); i++) {
      described.push_back(JsonObject()
                              .number("from", indices_.at(e.from[i]))
                              .number("to", indices_.at(e.to[i]))
                              .flag("programmatic", e.data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC));
    }
    return described;
  }

  void describe_kernel(CUgraphNode handle, JsonObject& out) {
    const Launch launch = launch_of(handle);
    const EntryPoint entry(launch.function);
    std::vector<JsonObject> parameters;
    size_t offset, size;
    while (entry.get_parameter(parameters.size(), offset, size)) {
      parameters.push_back(JsonObject().number("offset", offset).number("size", size));
    }
    // Either query may fail on a GPU that lacks the feature, which leaves the zero.
    int required_cluster = 0;
    DRIVER(cuFuncGetAttribute)(&required_cluster, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, entry.function());
    CUkernelNodeAttrValue updatable{};
    DRIVER(cuGraphKernelNodeGetAttribute)(handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
    if (updatable.deviceUpdatableKernelNode.deviceUpdatable) obstacle = "it can be updated from the device";
    // A node that names a CUkernel may also name another context to run it in.
    CUDA_KERNEL_NODE_PARAMS p{};
    CHECKED_CALL(cuGraphKernelNodeGetParams, handle, &p);
    const bool runs_elsewhere = entry.kernel && p.ctx && p.ctx != context_;

    out.text("symbol", entry.symbol)
        .number("image", runs_elsewhere ? 0 : describe_image(the<Code>().image_of(entry, context_).get()))
        .list("params", parameters)
        .dimensions("grid", launch.grid)
        .dimensions("block", launch.block)
        .flag("cooperative", launch.cooperative)
        .flag("clustered", required_cluster > 0 || launch.cluster[0] * launch.cluster[1] * launch.cluster[2] > 1);
  }

  uint64_t describe_image(Image* image) {
    static uint64_t count = 0;
    if (!image) return 0;
    if (image->id != 0) return image->id;
    count++;
    image->id = count;
    attachments.push_back(image->contents());
    images_.push_back(JsonObject()
                          .number("id", image->id)
                          .number("bytes", attachments.back()->size())
                          .text("holder", file_at(image->address))
                          .text("loader", file_at(image->loader)));
    return image->id;
  }

  // Says what memory a word would point into or just past, if it were an address.
  void describe_address(uint64_t word) {
    constexpr uint64_t kLowest = 1ull << 16;
    constexpr uint64_t kHighest = 1ull << 57;
    if (word < kLowest || word > kHighest || !words_.insert(word).second) return;
    for (const uint64_t address : {word - 1, word}) {
      const auto allocation = the<Allocations>().find(address, context_);
      if (allocation && starts_.insert(allocation->address).second) {
        allocations_.push_back(extent(allocation->address, allocation->bytes));
      }
      if (!allocation && address == word && is_cuda_memory(word)) foreign_.push_back(extent(word, 1));
    }
  }

  const CUcontext context_;
  const std::shared_ptr<const Capture> capture_;
  std::unordered_map<CUgraphNode, size_t> indices_;
  std::set<uint64_t> words_, starts_;  // the words and the allocations that have been described
  std::vector<JsonObject> images_, allocations_, foreign_;
};

}  // namespace rewriter
