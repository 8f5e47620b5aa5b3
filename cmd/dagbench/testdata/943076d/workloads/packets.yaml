version: 1
buffers:
  host_in: {type: u32, length: 32, space: pinned, init: [175498039, 4160888513, 108785762, 640338592, 3265031374, 258541124, 140761961, 3596774592, 240963159, 1317398692, 3563087413, 3303459477, 1203166597, 1178327508, 2140191430, 1641966341, 991101285, 3785144311, 3222030845, 2156819039, 924179503, 2898296076, 3318643017, 985809811, 2379907544, 476669384, 78298895, 1017269368, 1022176563, 444674096, 3908150627, 3180522213]}
  in: {type: u32, length: 32, concurrent: true}
  out: {type: u32, length: 32, concurrent: true}
  host_out: {type: u32, length: 32, space: pinned, output: true, concurrent: true}
bodies:
  pipeline_advance:
    source: |
      // Advances each word by rounds of a linear congruential generator. A thread takes four words, which keeps the
      // multipliers busy. Arguments: output, input (which may be the same), words, rounds, multiplier, increment. The last
      // two are arguments so that the compiler cannot merge rounds.
      __device__ __forceinline__ void pipeline_advance(const Ctx& c) {
        unsigned* out = c.ptr<unsigned>(0);
        const unsigned* in = c.ptr<const unsigned>(1);
        const size_t words = c.i64(2), first = size_t(c.block) * 4 * c.threads + c.thread;
        const unsigned rounds = c.u32(3), multiplier = c.u32(4), increment = c.u32(5);
        unsigned x[4] = {};
      #pragma unroll
        for (unsigned k = 0; k < 4; k++) {
          if (first + k * c.threads < words) x[k] = in[first + k * c.threads];
        }
      #pragma unroll 8
        for (unsigned r = 0; r < rounds; r++) {
      #pragma unroll
          for (unsigned k = 0; k < 4; k++) x[k] = x[k] * multiplier + increment;
        }
      #pragma unroll
        for (unsigned k = 0; k < 4; k++) {
          if (first + k * c.threads < words) out[first + k * c.threads] = x[k];
        }
      }
tasks:
  - {name: "upload 0", copy: {from: host_in, to: in, bytes: 64}}
  - {name: "process 0", after: ["upload 0"], body: pipeline_advance, args: [{out: out}, {in: in}, 16, 1200, 1664525, 3], cost: 10.02, load: 1}
  - {name: "download 0", after: ["process 0"], copy: {from: out, to: host_out, bytes: 64}}
  - {name: "upload 1", copy: {from: {buffer: host_in, offset: 16}, to: {buffer: in, offset: 16}, bytes: 64}}
  - {name: "process 1", after: ["upload 1"], body: pipeline_advance, args: [{out: out, offset: 16}, {in: in, offset: 16}, 16, 1200, 1664525, 9], cost: 10.02, load: 1}
  - {name: "download 1", after: ["process 1"], copy: {from: {buffer: out, offset: 16}, to: {buffer: host_out, offset: 16}, bytes: 64}}
