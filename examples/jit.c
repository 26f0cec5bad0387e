/* Compiles a kernel from source text, and launches it. Run it with DIRK_DEVICE=sim where there is no GPU.
 * cc examples/jit.c -Iinclude -Lbuild -ldirk -Wl,-rpath,build -o jit */
#include <dirk/jit.h>
#include <stdio.h>
#include <stdlib.h>

static const char source[] =
    "from dirk import Constexpr, Float32, cute\n"
    "@cute.kernel\n"
    "def scale_kernel(x, factor):\n"
    "    i = cute.arch.block_idx()[0] * cute.arch.block_dim()[0] + cute.arch.thread_idx()[0]\n"
    "    if i < x.shape[0]:\n"
    "        x[i] = x[i] * factor\n"
    "@cute.jit\n"
    "def scale(x: cute.Tensor, factor: Float32, threads: Constexpr):\n"
    "    scale_kernel(x, factor).launch(grid=cute.ceil_div(x.shape[0], threads), block=threads)\n";

static void check(dirk_status status) {
    if (status != DIRK_OK) {
        fprintf(stderr, "%s\n", dirk_last_error());
        exit(1);
    }
}

int main(void) {
    float numbers[] = {1, 2, 3, 4, 5};
    int64_t shape[] = {5};
    dirk_tensor x = {NULL, DIRK_DL_CUDA, 0, 1, DIRK_DL_FLOAT, 32, 1, shape, NULL, 0}; /* or any DLTensor */
    dirk_handle *dirk;
    check(dirk_create(NULL, &dirk));
    check(dirk_malloc(dirk, sizeof numbers, &x.data));
    check(dirk_upload(dirk, x.data, numbers, sizeof numbers));

    dirk_value values[] = {{DIRK_VALUE_TENSOR, {.tensor = &x}}, {DIRK_VALUE_REAL, {.real = 1.5}}};
    dirk_jit_parameter parameters[] = {
        {sizeof *parameters, .example = values[0], .dynamic = 1}, /* x may have any length */
        {sizeof *parameters, .example = values[1]},
        {sizeof *parameters, .example = {DIRK_VALUE_INTEGER, {.integer = 128}}},
    };
    dirk_jit_compile_args args = {sizeof args, source, "scale", .parameters = parameters, .parameter_count = 3};
    dirk_jit_function *scale;
    check(dirk_jit_compile(dirk, &args, &scale));

    check(dirk_jit_launch(scale, values, 2, NULL)); /* the constant is left out */
    shape[0] = 2, values[1].as.real = -10;
    check(dirk_jit_launch(scale, values, 2, NULL));

    check(dirk_download(dirk, numbers, x.data, sizeof numbers));
    printf("%g %g %g %g %g\n", numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]);
    check(dirk_jit_free(scale)), check(dirk_free(dirk, x.data)), check(dirk_destroy(dirk));
    return 0;
}
