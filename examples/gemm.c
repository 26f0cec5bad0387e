/* Multiplies two bf16 matrices and checks the result. Run it with DIRK_DEVICE=sim where there is no GPU.
 * cc examples/gemm.c -Iinclude -Lbuild -ldirk -Wl,-rpath,build -o gemm */
#include <dirk/dirk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 200, N = 320, K = 136 };
static uint16_t a[M][K], b[K][N];
static float d[M][N];

static void check(dirk_status status) {
    if (status != DIRK_OK) {
        fprintf(stderr, "%s\n", dirk_last_error());
        exit(1);
    }
}

/* Small whole numbers, so that the product is exact. */
static int a_value(int i, int k) { return (3 * i + k * k) % 17 - 8; }
static int b_value(int k, int j) { return (k + 5 * j) % 13 - 6; }

static uint16_t bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(bits >> 16);
}

int main(void) {
    for (int i = 0; i < M * K; i++)
        a[i / K][i % K] = bf16((float)a_value(i / K, i % K));
    for (int i = 0; i < K * N; i++)
        b[i / N][i % N] = bf16((float)b_value(i / N, i % N));

    dirk_handle *dirk;
    check(dirk_create(NULL, &dirk));
    dirk_gemm_args args = DIRK_GEMM_INIT; /* alpha 1, beta 0, all row-major and packed */
    args.m = M, args.n = N, args.k = K;
    args.a.type = args.b.type = DIRK_BF16, args.d.type = DIRK_F32;
    check(dirk_malloc(dirk, sizeof a, &args.a.data)); /* or cudaMalloc, or a tensor's pointer */
    check(dirk_malloc(dirk, sizeof b, &args.b.data));
    check(dirk_malloc(dirk, sizeof d, &args.d.data));
    check(dirk_upload(dirk, args.a.data, a, sizeof a));
    check(dirk_upload(dirk, args.b.data, b, sizeof b));
    check(dirk_gemm(dirk, &args, NULL));
    check(dirk_download(dirk, d, args.d.data, sizeof d));
    check(dirk_free(dirk, args.a.data)), check(dirk_free(dirk, args.b.data)), check(dirk_free(dirk, args.d.data));
    check(dirk_destroy(dirk));

    int wrong = 0;
    for (int i = 0; i < M * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += a_value(i / N, k) * b_value(k, i % N);
        wrong += d[i / N][i % N] != (float)sum;
    }
    printf("%d x %d x %d: %d of %d elements are wrong\n", M, N, K, wrong, M * N);
    return wrong != 0;
}
