// Builds the rewritten form of a graph, as dagbench has ordered it.
#pragma once
#include "arenas.h"

// The versions that take edge data became the default in CUDA 13.
#if CUDA_VERSION < 13000
#define cuGraphAddDependencies cuGraphAddDependencies_v2
#define cuGraphRemoveDependencies cuGraphRemoveDependencies_v2
#endif

namespace rewriter {

inline Owned<CUgraph> clone(const SharedContext& context, CUgraph graph) {
  CUgraph copy;
  CHECKED_CALL(cuGraphClone, &copy, graph);
  return own(context, copy, DRIVER(cuGraphDestroy));
}

// A private copy of a graph, with its nodes in the order of its description.
struct GraphCopy {
  GraphCopy(const SharedContext& context, CUgraph original, const std::vector<CUgraphNode>& original_nodes)
      : graph(clone(context, original)), nodes(original_nodes.size()) {
    for (size_t i = 0; i < nodes.size(); i++) {
      CHECKED_CALL(cuGraphNodeFindInClone, &nodes[i], original_nodes[i], graph.get());
    }
  }

  Owned<CUgraph> graph;
  std::vector<CUgraphNode> nodes;
};

// Each edge has a call of its own, because version 580 of the driver gives all the edges of a call the data of the
// first. If that one is programmatic, kernels then start before their predecessors have ended.
inline void replace_edges(const GraphCopy& copy, const std::vector<Edge>& edges) {
  const CUgraph graph = copy.graph.get();
  const Edges old = edges_of(graph);
  for (size_t i = 0; i < old.data.size(); i++) {
    CHECKED_CALL(cuGraphRemoveDependencies, graph, &old.from[i], &old.to[i], &old.data[i], 1);
  }
  for (const Edge& edge : edges) {
    CUgraphEdgeData data{};
    if (edge.programmatic) {
      data.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      data.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    }
    CHECKED_CALL(cuGraphAddDependencies, graph, &copy.nodes.at(edge.from), &copy.nodes.at(edge.to), &data, 1);
  }
}

// Returns the version of a node's kernel that a cubin has, with the attributes that the program gave its own.
inline CUfunction rebuilt_function(Context& context, CUgraphNode node, const Cubin& cubin) {
  const EntryPoint entry(launch_of(node).function);
  const CUfunction rebuilt = context.function(cubin.code, entry.symbol);
  for (const auto attribute :
       {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT}) {
    int wanted, present;
    CHECKED_CALL(cuFuncGetAttribute, &wanted, attribute, entry.function());
    CHECKED_CALL(cuFuncGetAttribute, &present, attribute, rebuilt);
    // An earlier graph may need the higher value.
    if (wanted > present) CHECKED_CALL(cuFuncSetAttribute, rebuilt, attribute, wanted);
  }
  return rebuilt;
}

inline Owned<CUgraph> build(const SharedContext& context, const GraphCopy& original, const Rewrite& rewrite,
                            CUdeviceptr arena) {
  const GraphCopy copy(context, original.graph.get(), original.nodes);
  for (const Change& change : rewrite.changes) {
    Node node(copy.nodes.at(change.node));
    for (const Patch& patch : change.patches) {
      const CUdeviceptr address = arena + patch.offset;
      node.arguments.replace(patch.at, sizeof address, reinterpret_cast<const char*>(&address), sizeof address);
    }
    node.store(change.module ? rebuilt_function(*context, node.handle, rewrite.modules.at(change.module - 1))
                             : nullptr);
  }
  replace_edges(copy, rewrite.edges);
  return copy.graph;
}

// A rewritten form. It is instantiated only when the program launches its graph. A program that updates its graph first
// never runs this form, and with driver 580 its own launches took 3% longer if the form had been instantiated.
struct RewrittenForm {
  void instantiate(const SharedContext& context, unsigned long long flags) {
    if (executable) return;
    const Scope scope(*context);
    CUgraphExec handle;
    CHECKED_CALL(cuGraphInstantiateWithFlags, &handle, graph.get(), flags);
    executable = own(context, handle, DRIVER(cuGraphExecDestroy));
    graph.reset();
  }

  Owned<CUgraph> graph;  // until it is instantiated
  Owned<CUgraphExec> executable;
};

}  // namespace rewriter
