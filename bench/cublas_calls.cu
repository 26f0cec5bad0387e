// A program for cuBLAS, to run once as it is and once on Dirk's stand-ins. It prints the host time of a call, and the
// time of batches of small triangular solves.
//
//     nvcc -O2 bench/cublas_calls.cu -lcublas -lcublasLt -o cublas_calls
//     ./cublas_calls && DIRK_CUBLAS=none build/dirk exec --device=gpu -- ./cublas_calls
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <random>
#include <vector>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

// A batch of calls is short enough never to fill the stream's queue, which would make a call wait for the GPU.
enum { CALLS = 200, ROUNDS = 15, LAUNCHES = 8 };

static cublasHandle_t handle;
static cudaStream_t stream;

template <class T> static T *on_device(const std::vector<T> &values) {
    T *copy;
    CHECK(cudaMalloc(&copy, values.size() * sizeof(T)));
    CHECK(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

template <class Measure> static double median_of(Measure measure) {
    std::vector<double> values(ROUNDS);
    std::generate(values.begin(), values.end(), measure);
    std::sort(values.begin(), values.end());
    return values[ROUNDS / 2];
}

template <class Call> static void print_host_time(const char *name, Call call) {
    printf("%-40s %8.2f us of the host\n", name, median_of([&] {
               CHECK(cudaDeviceSynchronize());
               auto start = std::chrono::steady_clock::now();
               for (int i = 0; i < CALLS; i++)
                   CHECK(call());
               return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / CALLS;
           }));
}

static void time_the_host() {
    const int n = 512;
    const float one = 1, zero = 0;
    const std::vector<float> zeros(n * n);
    float *a = on_device(zeros), *b = on_device(zeros), *d = on_device(zeros);
    print_host_time("cublasSgemm",
                    [&] { return cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, d, n); });
    print_host_time("cublasGemmEx, bf16", [&] {
        return cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, CUDA_R_16BF, n, b, CUDA_R_16BF, n, &zero,
                            d, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    });

    cublasLtHandle_t light;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layout;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    int choices;
    CHECK(cublasLtCreate(&light));
    CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CHECK(cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, n, n, n));
    CHECK(cublasLtMatmulPreferenceCreate(&preference));
    CHECK(cublasLtMatmulAlgoGetHeuristic(light, product, layout, layout, layout, layout, preference, 1, &choice, &choices));
    print_host_time("cublasLtMatmul, bf16", [&] {
        return cublasLtMatmul(light, product, &one, a, layout, b, layout, &zero, d, layout, d, layout, &choice.algo, nullptr,
                              0, stream);
    });
}

template <class T> static T **pointers_into(T *matrices, int count, size_t stride) {
    std::vector<T *> pointers(count);
    for (int i = 0; i < count; i++)
        pointers[i] = matrices + i * stride;
    return on_device(pointers);
}

// A prime number of Gaussian values, repeated, so that no two matrices of a batch are alike.
template <class T> static std::vector<T> gaussian(size_t count, double deviation) {
    static std::mt19937 generator;
    const size_t period = 10007;
    std::normal_distribution<T> draw(0, deviation);
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = i < period ? draw(generator) : values[i - period];
    return values;
}

// The triangles are close to the identity, so the right-hand sides stay finite when they are solved again and again.
template <class T, class Solve> static void time_solves(const char *name, Solve routine, int count, int m, int n) {
    const size_t a_size = (size_t)m * m, b_size = (size_t)m * n;
    std::vector<T> a = gaussian<T>(count * a_size, 0.1 / m), b = gaussian<T>(count * b_size, 1), x(b_size);
    for (size_t row = 0; row < (size_t)count * m; row++)
        a[row * m + row % m] += 1;
    T *triangles = on_device(a), *sides = on_device(b), one = 1;
    T **a_pointers = pointers_into(triangles, count, a_size), **b_pointers = pointers_into(sides, count, b_size);
    auto solve = [&] {
        CHECK(routine(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, m, n, &one,
                      a_pointers, m, b_pointers, m, count));
    };

    solve();
    const size_t last = count - 1;
    CHECK(cudaMemcpy(x.data(), sides + last * b_size, b_size * sizeof(T), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < b_size; i++) {
        double residual = b[last * b_size + i];
        for (size_t k = 0; k <= i % m; k++)
            residual -= (double)a[last * a_size + k * m + i % m] * x[i / m * m + k];
        CHECK(!(std::fabs(residual) < (sizeof(T) == 4 ? 1e-5 : 1e-13)));
    }

    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    double microseconds = median_of([&] {
        float milliseconds;
        CHECK(cudaEventRecord(start, stream));
        for (int i = 0; i < LAUNCHES; i++)
            solve();
        CHECK(cudaEventRecord(end, stream));
        CHECK(cudaEventSynchronize(end));
        CHECK(cudaEventElapsedTime(&milliseconds, start, end));
        return milliseconds * 1e3 / LAUNCHES;
    });
    printf("%s, %5d of %3d x %3d    %8.2f us\n", name, count, m, n, microseconds);
    for (void *memory : {(void *)triangles, (void *)sides, (void *)a_pointers, (void *)b_pointers})
        CHECK(cudaFree(memory));
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    CHECK(cublasCreate(&handle));
    CHECK(cublasSetStream(handle, stream));
    time_the_host();
    const int problems[][3] = {{16384, 8, 8},  {8192, 16, 16}, {4096, 32, 1},   {4096, 32, 32},
                               {1024, 64, 64}, {32, 64, 128},  {256, 128, 128}, {64, 256, 16}};
    for (auto [count, m, n] : problems) {
        time_solves<float>("cublasStrsmBatched", cublasStrsmBatched, count, m, n);
        time_solves<double>("cublasDtrsmBatched", cublasDtrsmBatched, count, m, n);
    }
}
