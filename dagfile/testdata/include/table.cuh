struct Table {
  float* out;
  float scale[2];
  unsigned long long key;
};
