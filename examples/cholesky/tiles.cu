// Tile kernels of a right-looking Cholesky factorisation. Matrices are row-major, of order n. The four kernels take
// the matrix, n and tile indices, and run as one block of any number of warps.

constexpr unsigned kTile = 32;
// A tile in shared memory has one column of padding, which spreads a column over the banks: 8448 bytes.
constexpr unsigned kPitch = kTile + 1;

struct Tile {
  double* corner;
  unsigned n;
  __device__ Tile(const Ctx& c, unsigned i, unsigned j) : corner(c.ptr<double>(0)), n(c.u32(1)) {
    corner += (size_t(i) * n + j) * kTile;
  }
  __device__ double& operator()(unsigned row, unsigned col) const { return corner[size_t(row) * n + col]; }
};

// Stages a tile in the given slot of shared memory. The caller syncs before using it.
__device__ double* stage(const Ctx& c, const Tile& tile, unsigned slot) {
  double* s = c.shared<double>() + slot * kTile * kPitch;
  for (unsigned e = c.thread; e < kTile * kTile; e += c.threads) {
    s[e / kTile * kPitch + e % kTile] = tile(e / kTile, e % kTile);
  }
  return s;
}

// Makes A, symmetric and diagonally dominant, from noise in [-1, 1], and starts L as its lower triangle.
// Arguments: noise, A, L, n.
__device__ void make_spd(const Ctx& c) {
  const double* noise = c.ptr<const double>(0);
  const unsigned n = c.u32(3);
  for (unsigned e = c.block * c.threads + c.thread; e < n * n; e += c.blocks * c.threads) {
    const unsigned row = e / n, col = e % n;
    const double a = (noise[e] + noise[col * n + row]) / 2 + (row == col ? n + 1 : 0);
    c.ptr<double>(1)[e] = a;
    c.ptr<double>(2)[e] = row >= col ? a : 0;
  }
}

// L(k,k) = chol(L(k,k)). Arguments: L, n, k.
__device__ void potrf(const Ctx& c) {
  const Tile diagonal(c, c.u32(2), c.u32(2));
  double* a = stage(c, diagonal, 0);
  for (unsigned j = 0; j < kTile; j++) {
    c.sync();
    // Column j is final but for its scale. This step only reads it, and writes only to its right.
    const double pivot = a[j * kPitch + j];
    for (unsigned e = c.thread; e < kTile * kTile; e += c.threads) {
      const unsigned row = e / kTile, col = e % kTile;
      if (row < col) continue;
      if (col == j) diagonal(row, j) = a[row * kPitch + j] / sqrt(pivot);
      if (col > j) a[row * kPitch + col] -= a[row * kPitch + j] * a[col * kPitch + j] / pivot;
    }
  }
}

// L(i,k) = L(i,k) * inverse(L(k,k))^T, a row to a thread. Arguments: L, n, i, k.
__device__ void trsm(const Ctx& c) {
  const Tile panel(c, c.u32(2), c.u32(3));
  const double* l = stage(c, Tile(c, c.u32(3), c.u32(3)), 0);
  double* x = stage(c, panel, 1) + c.thread % kTile * kPitch;
  c.sync();
  if (c.thread >= kTile) return;
  for (unsigned j = 0; j < kTile; j++) {
    double sum = x[j];
    for (unsigned m = 0; m < j; m++) sum -= x[m] * l[j * kPitch + m];
    panel(c.thread, j) = x[j] = sum / l[j * kPitch + j];
  }
}

// target -= a * b^T, in the lower triangle alone if asked.
__device__ void subtract_product(const Ctx& c, const Tile& target, const double* a, const double* b, bool lower) {
  c.sync();
  for (unsigned e = c.thread; e < kTile * kTile; e += c.threads) {
    const unsigned row = e / kTile, col = e % kTile;
    if (lower && row < col) continue;
    double sum = 0;
    for (unsigned m = 0; m < kTile; m++) sum += a[row * kPitch + m] * b[col * kPitch + m];
    target(row, col) -= sum;
  }
}

// L(i,i) -= L(i,k) * L(i,k)^T. Arguments: L, n, i, k.
__device__ void syrk(const Ctx& c) {
  const unsigned i = c.u32(2), k = c.u32(3);
  const double* a = stage(c, Tile(c, i, k), 0);
  subtract_product(c, Tile(c, i, i), a, a, true);
}

// L(i,j) -= L(i,k) * L(j,k)^T. Arguments: L, n, i, j, k.
__device__ void gemm(const Ctx& c) {
  const unsigned i = c.u32(2), j = c.u32(3), k = c.u32(4);
  subtract_product(c, Tile(c, i, j), stage(c, Tile(c, i, k), 0), stage(c, Tile(c, j, k), 1), false);
}
