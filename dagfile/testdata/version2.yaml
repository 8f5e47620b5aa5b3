# Every key that version 2 adds. This file must open unchanged in every later release.
version: 2
parameters: {n: 4, rows: n / 2}
buffers:
  halves: {type: f16, init: [1, -0.1, n], expect: [2, 0.5, .inf]}
  table: {type: i32, shape: [rows, 3], init: zeros, expect: table.npy}
  wide: {type: u64, length: 2, init: 0xffff_ffff_ffff_fffe}
  out: {type: f32, length: n * n}
kernels:
  smooth: {file: version2.cu, options: [-DSCALE=$n, -Iinclude], variables: {weights: {type: f32, init: [0.25, 0.75]}}}
  put: {file: ./version2.cu, options: [-DSCALE=4, -Iinclude], function: put<int>}
  apart: {file: version2.cu, options: [-DSCALE=1, -Iinclude], function: put<int>}
  given: {file: given.cu, source: "__device__ int seen; __global__ void given() {} __global__ void other() {}"}
  other: {module: given, variables: {seen: {type: i32, init: -2}}}
tasks:
  - repeat: {i: [1, n]}
    let: {last: i == n - 1}
    if: i != 2
    in_order: true
    name: smooth-$i
    kernel: smooth
    grid: [i, rows, 2]
    block: [3, 5]
    shared: 4 * i
    args: [{struct: [{out: out, offset: i * n}, {f32: [0.5, i]}, {u64: 18446744073709551615}]}, i, last]
  - after: {repeat: {i: 2}, name: smooth-$(2 * i + 1)}
    tasks:
      - {name: put, kernel: put, grid: 1, block: 1, cooperative: true, args: [{out: table, byte_offset: 4}, {i32: -n}]}
      - {name: apart, kernel: apart, grid: 1, block: 1, after: put, args: [{out: table}, true]}
  - {name: given, kernel: given, grid: 1, block: 1}
  - {name: other, kernel: other, grid: 1, block: 1}
