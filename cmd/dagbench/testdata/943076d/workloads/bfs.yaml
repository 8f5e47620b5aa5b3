version: 1
buffers:
  distances: {type: u32, length: 16, output: true}
  starts: {type: u32, length: 17, init: [0, 6, 12, 14, 15, 19, 19, 19, 19, 24, 26, 28, 28, 31, 31, 32, 32]}
  targets: {type: u32, length: 32, init: [8, 9, 12, 1, 1, 12, 0, 8, 0, 2, 8, 10, 1, 4, 10, 4, 4, 2, 14, 0, 1, 8, 8, 1, 0, 12, 1, 3, 0, 0, 9, 4]}
  counts: {type: u32, length: 6}
  frontier_0: {type: u32, length: 16}
  degrees_0: {type: u32, length: 16}
  frontier_1: {type: u32, length: 16}
  degrees_1: {type: u32, length: 16}
bodies:
  bfs_start:
    source: &source1 |
      // Breadth-first search of a CSR graph. A frontier is a list of vertices, a list of their degrees, and a count.
      //
      // Both bodies start with these arguments: distances, edge starts, and the vertices, degrees and count of the frontier
      // that they write.

      constexpr unsigned kBfsUnreached = 0x7fffffff;

      __device__ __forceinline__ void bfs_enqueue(const Ctx& c, unsigned slot, unsigned vertex) {
        const unsigned* starts = c.ptr<const unsigned>(1);
        const unsigned degree = starts[vertex + 1] - starts[vertex];
        c.ptr<unsigned>(2)[slot] = vertex;
        c.ptr<unsigned>(3)[slot] = degree;
      }

      // Makes the source the first frontier, and empties the others, whose counts follow its own.
      // Further arguments: number of vertices, number of counts, source.
      __device__ __forceinline__ void bfs_start(const Ctx& c) {
        const unsigned vertices = c.u32(5), counts = c.u32(6), source = c.u32(7);
        const unsigned first = c.block * c.threads + c.thread, step = c.blocks * c.threads;
        for (unsigned v = first; v < vertices; v += step) c.ptr<unsigned>(0)[v] = v == source ? 0 : kBfsUnreached;
        for (unsigned i = first; i < counts; i += step) c.ptr<unsigned>(4)[i] = i == 0;
        if (first == 0) bfs_enqueue(c, 0, source);
      }

      // Claims the unreached neighbours of one vertex. Further arguments: edge targets, the vertices of the frontier that
      // it reads, and the distance of their neighbours.
      __device__ __forceinline__ void bfs_expand(const Ctx& c) {
        unsigned* distances = c.ptr<unsigned>(0);
        const unsigned* targets = c.ptr<const unsigned>(5) + c.ptr<const unsigned>(1)[c.ptr<const unsigned>(6)[c.item]];
        const unsigned distance = c.u32(7);
        for (unsigned j = c.first; j < c.end; j += c.step) {
          const unsigned v = targets[j];
          // The plain load spares most of the atomics. If it is stale, the atomic decides.
          if (distances[v] == kBfsUnreached && atomicCAS(distances + v, kBfsUnreached, distance) == kBfsUnreached) {
            bfs_enqueue(c, atomicAdd(c.ptr<unsigned>(4), 1u), v);
          }
        }
      }
  bfs_expand:
    source: *source1
tasks:
  - {name: start, body: bfs_start, args: [{out: distances}, {in: starts}, {out: frontier_0}, {out: degrees_0}, {out: counts}, 16, 6, 8], cost: 2.000032}
  - {name: "level 0", after: [start], body: bfs_expand, args: [{inout: distances}, {in: starts}, {out: frontier_1}, {out: degrees_1}, {inout: counts, offset: 1}, {in: targets}, {in: frontier_0}, 1], nested: {items: 16, lengths: degrees_0}, device_size: counts, cost: 3.0001, load: 0.5}
  - {name: "level 1", after: ["level 0"], body: bfs_expand, args: [{inout: distances}, {in: starts}, {out: frontier_0}, {out: degrees_0}, {inout: counts, offset: 2}, {in: targets}, {in: frontier_1}, 2], nested: {items: 16, lengths: degrees_1}, device_size: {buffer: counts, offset: 1}, cost: 3.00024, load: 0.5}
  - {name: "level 2", after: ["level 1"], body: bfs_expand, args: [{inout: distances}, {in: starts}, {out: frontier_1}, {out: degrees_1}, {inout: counts, offset: 3}, {in: targets}, {in: frontier_0}, 3], nested: {items: 16, lengths: degrees_0}, device_size: {buffer: counts, offset: 2}, cost: 3.00018, load: 0.5}
  - {name: "level 3", after: ["level 2"], body: bfs_expand, args: [{inout: distances}, {in: starts}, {out: frontier_0}, {out: degrees_0}, {inout: counts, offset: 4}, {in: targets}, {in: frontier_1}, 4], nested: {items: 16, lengths: degrees_1}, device_size: {buffer: counts, offset: 3}, cost: 3.0001, load: 0.5}
  - {name: "level 4", after: ["level 3"], body: bfs_expand, args: [{inout: distances}, {in: starts}, {out: frontier_1}, {out: degrees_1}, {inout: counts, offset: 5}, {in: targets}, {in: frontier_0}, 5], nested: {items: 16, lengths: degrees_0}, device_size: {buffer: counts, offset: 4}, cost: 3.00002, load: 0.5}
