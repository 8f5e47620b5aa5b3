// What would break where a body is only part of a block becomes an error at the user's own line, whose text says what
// to write instead. It follows all our own code.
#define threadIdx in_a_body_write_ctx_thread_for_threadIdx
#define blockIdx in_a_body_write_ctx_block_for_blockIdx
#define blockDim in_a_body_write_ctx_threads_for_blockDim
#define gridDim in_a_body_write_ctx_blocks_for_gridDim
#define __syncthreads in_a_body_write_ctx_sync_for_syncthreads
#undef __shared__
#define __shared__ in_a_body_write_ctx_shared_for_static_shared_memory
