// Ordinary CUDA, to show that the simulator runs what nvcc makes of it.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/barrier>
#include <cuda_fp16.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void
namespace cg = cooperative_groups;

KERNEL saxpy(int n, float a, const float *x, float *y) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] += a * x[i];
}

KERNEL transpose(const float *in, float *out, int rows, int columns) {
    __shared__ float tile[16][17];
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x < columns && y < rows)
        tile[threadIdx.y][threadIdx.x] = in[y * columns + x];
    __syncthreads();
    x = blockIdx.y * 16 + threadIdx.x, y = blockIdx.x * 16 + threadIdx.y;
    if (x < rows && y < columns)
        out[y * rows + x] = tile[threadIdx.x][threadIdx.y];
}

// Shuffles, and the last block to finish adds up the others' sums.
__device__ unsigned finished;
KERNEL total(const int *in, int n, int *partial, int *out) {
    __shared__ int sums[32];
    __shared__ bool is_last;
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = i < n ? in[i] : 0;
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0)
        sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < blockDim.x / 32; warp++)
            sum += sums[warp];
        partial[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicAdd(&finished, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last)
        return;
    if (threadIdx.x == 0)
        finished = 0;
    for (i = threadIdx.x; i < gridDim.x; i += blockDim.x)
        atomicAdd(out, partial[i]);
}

KERNEL histogram(const unsigned char *in, int n, unsigned *out) {
    extern __shared__ unsigned bins[];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
        atomicAdd(&bins[in[i]], 1);
    __syncthreads();
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

// Votes, and one atomic for each group of converged threads.
KERNEL keep_positive(const int *in, int *out, int *counts) {
    int value = in[blockIdx.x * blockDim.x + threadIdx.x], odd = __syncthreads_count(value & 1);
    unsigned negative = __ballot_sync(~0u, value < 0);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&counts[1], __popc(negative));
    if (threadIdx.x == 0)
        atomicAdd(&counts[2], odd);
    if (value > 0) {
        cg::coalesced_group group = cg::coalesced_threads();
        int first = group.thread_rank() ? 0 : atomicAdd(&counts[0], group.size());
        out[group.shfl(first, 0) + group.thread_rank()] = value;
    }
}

// Constant memory, and a local array with run-time indices.
__constant__ float weights[9] = {1, -2, 3, 5, 8, -13, 21, 34, 0.5f};
KERNEL sorted_dot(const float *in, float *out) {
    float row[9], sum = 0;
#pragma unroll 1
    for (int i = 0; i < 9; i++) {
        int j = i;
        for (; j && row[j - 1] > in[threadIdx.x * 9 + i]; j--)
            row[j] = row[j - 1];
        row[j] = in[threadIdx.x * 9 + i];
    }
#pragma unroll 1
    for (int i = 0; i < 9; i++)
        sum += weights[i] * row[i];
    out[threadIdx.x] = sum;
}

// Recursion, pointers to functions, and structures by value.
struct Pair {
    char tag;
    double value;
};
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Pair halve(Pair pair) { return {char(pair.tag + 1), pair.value / 2}; }
__device__ __noinline__ Pair square(Pair pair) { return {char(pair.tag + 2), pair.value * pair.value}; }
__device__ Pair (*steps[])(Pair) = {halve, square};
KERNEL calls(Pair *out, Pair start) {
    out[threadIdx.x] = steps[threadIdx.x % 2]({start.tag, start.value + fibonacci(threadIdx.x % 12)});
}

KERNEL greet(int limit) {
    assert(threadIdx.x < limit);
    printf("%s %02d|%-6.2f|%lld|%#x|%c|%5s%%\n", "thread", threadIdx.x, threadIdx.x / 3.0, -(1ll << 40), 255, 'z', "ab");
}

KERNEL mathematics(const double *in, double *out) {
    double x = in[threadIdx.x];
    out[threadIdx.x] = sin(x * 1e9) + log(1 + x * x) + pow(2.5, x) + erff(x) + cosf(x * 1e6f) + (long long)(x * 99) % 7;
}

// Lanes of one warp, and blocks, compete for a lock.
KERNEL locked_sum(int *lock, int *sum) {
    while (atomicCAS(lock, 0, 1))
        __nanosleep(20);
    __threadfence();
    *sum += blockIdx.x * blockDim.x + threadIdx.x;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL wmma_product(const half *a, const half *b, float *d, int size) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 1);
    for (int k = 0; k < size; k += 16) {
        load_matrix_sync(left, a + blockIdx.y * 16 * size + k, size);
        load_matrix_sync(right, b + blockIdx.x * 16 * size + k, size);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(d + (blockIdx.y * size + blockIdx.x) * 16, sum, size, mem_row_major);
}

// An asynchronous copy through libcu++, and then a read of the next block's shared memory.
extern "C" __global__ __cluster_dims__(4, 1, 1) void rotate(const int *in, int *out) {
    __shared__ alignas(16) int cells[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> copied;
    cg::cluster_group cluster = cg::this_cluster();
    if (threadIdx.x == 0)
        init(&copied, 64);
    __syncthreads();
    cuda::memcpy_async(&cells[threadIdx.x], &in[blockIdx.x * 64 + threadIdx.x], cuda::aligned_size_t<4>(4), copied);
    copied.arrive_and_wait();
    cluster.sync();
    out[blockIdx.x * 64 + threadIdx.x] = cluster.map_shared_rank(cells, (cluster.block_rank() + 1) % 4)[63 - threadIdx.x];
    cluster.sync();
}

// Wrong when `reach` is over 32: the store lands in the other array.
KERNEL overrun(int *out, int reach) {
    __shared__ int first[32], second[32];
    second[threadIdx.x] = 1;
    first[threadIdx.x + reach - 32] = 2;
    __syncthreads();
    out[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}
