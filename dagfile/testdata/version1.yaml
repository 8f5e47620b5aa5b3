# Every key of version 1. This file must always open, with the same meaning: add to it, never change it.
version: 1
notes: [a note that travels]

buffers:
  host: {type: f32, length: 64, space: pinned, init: {random: [-1, 1]}}
  x: {type: f32, shape: [8, 8]}
  y: {type: f32, length: 64, init: zeros, output: true, concurrent: true}
  result: {type: f32, length: 64, space: pageable, output: true, tolerance: 1e-6}
  counts: {type: u32, init: [2, 0, 3, 1]}
  ones: {type: f64, length: 3, init: 1}
  bytes: {type: u8, init: {base64: AQID}}
  noise: {type: u8, length: 32, init: random}
  table: {type: i32, init: {file: table.npy}}
  lanes: {type: u32, length: 64}
  flags: {type: u32, length: 4}

bodies:
  give:
    source: |
      __device__ void give(const Ctx& c) { c.put(1, 0, c.ptr<const float>(0)[c.thread] * float(c.f64(2))); }
  take: {file: version1.cu}
  bump: {file: version1.cu, function: add<2>}

tasks:
  - {name: download, after: [fixed, ragged], copy: {from: y, to: result}, marked: true}
  - {name: upload, copy: {from: host, to: {buffer: x, offset: 0}, bytes: 256}, submitter: 1}
  - {name: clear, memset: {to: {buffer: flags, byte_offset: 2}, value: 0x7f}}
  - &shape {name: give, after: upload, body: give, args: [{in: x}, {out: lanes}, 2.0], threads: 64, shared: 16}
  - <<: *shape
    name: take
    body: take
    args: [{in: lanes}, {out: y}, -3, {float: 4}]
    thread_local: {from: give, buffer: lanes}
  - {name: fixed, after: take, body: bump, args: [{inout: y}], nested: {items: 4, inner: 8}}
  - name: ragged
    after: take
    body: bump
    args: [{inout: y, offset: 32}]
    nested: {items: 4, lengths: counts}
    device_size: {buffer: counts, offset: 2}
  - {name: timed, cost: 2ms, synthetic: memory, blocks: 4, load: 0.5}
  - {after: timed, rounds: 100}
  - {after: "#8"}
