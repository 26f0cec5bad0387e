/* What the operations, and the calls that prepare them, ask of a driver, which here only counts. */
#include "device/driver.h"
#include <dirent.h>
#include <dirk/attention.h>
#include <dirk/blas.h>
#include <dirk/conv.h>
#include <dirk/quantize.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { WORKSPACE_BYTES = 32 << 20 };

static struct Fake {
    const char *name;
    int capability, shared_limit;
    CudaResult load_result;
    atomic_int libraries, loads, loading, most_loading, launches;
    atomic_uint most_shared;
    atomic_bool saw_wgmma, saw_mma;
} fake;

static CudaResult succeed(void) { return CUDA_SUCCESS; }
static CudaResult count_gpus(int *count) { return *count = 1, CUDA_SUCCESS; }
static CudaResult name_gpu(char *name, int room, int gpu) {
    return snprintf(name, (size_t)room, "%s", fake.name) < gpu;
}
static CudaResult retain(CudaContext **context, int gpu) { return *context = (CudaContext *)&fake, gpu; }
static CudaResult find_kernel(DeviceKernel **kernel, void *module, const char *name) { return *kernel = module, !name; }
static CudaResult context_of(dirk_stream stream, CudaContext **context) { return *context = stream, CUDA_SUCCESS; }

static CudaResult attribute(int *value, int which, int gpu) {
    const int values[] = {[GPU_MAJOR] = fake.capability / 10,
                          [GPU_MINOR] = fake.capability % 10,
                          [GPU_SM_COUNT] = 132,
                          [GPU_BLOCK_SHARED_OPT_IN] = fake.shared_limit};
    return *value = values[which], gpu;
}

static CudaResult allocate(DeviceAddress *memory, size_t bytes, void *pool, dirk_stream stream) {
    (void)pool, (void)stream;
    return *memory = 4ul << 32, bytes <= WORKSPACE_BYTES ? CUDA_SUCCESS : CUDA_INVALID_VALUE;
}

static CudaResult blocks_per_sm(int *count, DeviceKernel *kernel, int threads, size_t shared) {
    return *count = shared <= (size_t)fake.shared_limit, !kernel || !threads;
}

static CudaResult resident_clusters(int *count, DeviceKernel *kernel, const CudaLaunch *shape) {
    return *count = 66, !kernel || !shape;
}

static CudaResult load(void **module, const void *ptx, unsigned count, int *options, void **values) {
    (void)count, (void)options, (void)values;
    if (++fake.loading > 1)
        fake.most_loading = fake.loading;
    usleep(20000);
    fake.loading--;
    fake.loads++;
    if (strstr(ptx, "wgmma.mma_async"))
        fake.saw_wgmma = true;
    if (strstr(ptx, "mma.sync"))
        fake.saw_mma = true;
    *module = &fake;
    return fake.load_result;
}

static CudaResult load_library(void **library, const void *ptx, int *options, void **values, unsigned count,
                               int *others, void **other_values, unsigned other_count) {
    (void)others, (void)other_values, (void)other_count;
    fake.libraries += !fake.load_result;
    return load(library, ptx, count, options, values);
}

static CudaResult module_of(void **module, void *library) { return *module = library, CUDA_SUCCESS; }
static CudaResult unload_library(void *library) { return library != &fake || --fake.libraries < 0; }

static CudaResult launch(const CudaLaunch *shape, DeviceKernel *kernel, void **arguments, void **extra) {
    (void)kernel, (void)arguments, (void)extra;
    fake.launches++;
    fake.most_shared = MAX(fake.most_shared, shape->shared_bytes);
    return CUDA_SUCCESS;
}

static int install(void **state) {
    (void)state;
    fake = (struct Fake){.name = "H100", .capability = 90, .shared_limit = 227 << 10};
#define AS_IDLE(name, suffix, since, parameters) driver.name = (CudaResult(*) parameters)(void (*)(void))succeed;
    DRIVER_FUNCTIONS(AS_IDLE)
    driver.version = 13020, driver.cuDeviceGetCount = count_gpus, driver.cuDeviceGetName = name_gpu;
    driver.cuDeviceGetAttribute = attribute, driver.cuDevicePrimaryCtxRetain = retain;
    driver.cuMemAllocFromPoolAsync = allocate, driver.cuStreamGetCtx = context_of;
    driver.cuModuleLoadDataEx = load, driver.cuModuleGetFunction = find_kernel, driver.cuLaunchKernelEx = launch;
    driver.cuOccupancyMaxActiveBlocksPerMultiprocessor = blocks_per_sm;
    driver.cuLibraryLoadData = load_library, driver.cuLibraryGetModule = module_of,
    driver.cuLibraryUnload = unload_library;
    driver.cuOccupancyMaxActiveClusters = resident_clusters;
    return 0;
}

static dirk_handle *new_handle(size_t workspace_bytes) {
    const dirk_options options = {.size = sizeof options, .device = "gpu", .workspace_bytes = workspace_bytes};
    dirk_handle *handle;
    assert_int_equal(dirk_create(&options, &handle), DIRK_OK);
    return handle;
}

static dirk_gemm_args unplaced(int64_t m, int64_t n, int64_t k) {
    return (dirk_gemm_args){.size = sizeof(dirk_gemm_args),
                            .alpha = 1,
                            .m = m,
                            .n = n,
                            .k = k,
                            .a.type = DIRK_F16,
                            .b = {.type = DIRK_F16, .layout = DIRK_COLUMN_MAJOR},
                            .d.type = DIRK_F16};
}

static dirk_gemm_args placed(int64_t m, int64_t n, int64_t k) {
    dirk_gemm_args args = unplaced(m, n, k);
    args.a.data = (void *)(1ul << 32), args.b.data = (void *)(2ul << 32), args.d.data = (void *)(3ul << 32);
    return args;
}

static int launches_of(dirk_handle *handle, dirk_gemm_args args, dirk_stream stream) {
    int before = fake.launches;
    assert_int_equal(dirk_gemm(handle, &args, stream), DIRK_OK);
    return fake.launches - before;
}

static int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; tasks && (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static void call_each(dirk_handle *handle, const dirk_gemm_range *range, dirk_stream stream) {
    for (int64_t m = range->m.first; m <= range->m.last; m += range->m.step)
        for (int64_t n = range->n.first; n <= range->n.last; n += range->n.step)
            for (int64_t k = range->k.first; k <= range->k.last; k += range->k.step)
                launches_of(handle, placed(m, n, k), stream);
}

static void prepare_loads_just_what_the_calls_would(void **state) {
    static const struct {
        int capability;
        size_t workspace_bytes;
        dirk_gemm_range range;
    } cases[] = {
        {90, WORKSPACE_BYTES, {sizeof(dirk_gemm_range), {1, 4096, 1}, {4096, 4096, 1}, {4096, 4096, 1}}},
        {90, WORKSPACE_BYTES, {sizeof(dirk_gemm_range), {0, 200, 100}, {63, 64, 1}, {0, 1000, 250}}},
        {90, DIRK_NO_WORKSPACE, {sizeof(dirk_gemm_range), {1, 40, 1}, {512, 512, 1}, {4096, 4097, 1}}},
        {80, WORKSPACE_BYTES, {sizeof(dirk_gemm_range), {1, 1024, 1}, {1024, 1024, 1}, {4096, 4096, 1}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        install(state);
        fake.capability = cases[i].capability;
        dirk_handle *handle = new_handle(cases[i].workspace_bytes);
        const dirk_gemm_args args = unplaced(0, 0, 0);
        size_t kernels, again;
        assert_int_equal(dirk_gemm_prepare(handle, &args, &cases[i].range, &fake, &kernels), DIRK_OK);
        assert_int_equal(fake.launches, 0);
        assert_int_equal(fake.loads, kernels);

        call_each(handle, &cases[i].range, &fake);
        assert_int_equal(dirk_gemm_prepare(handle, &args, &cases[i].range, &fake, &again), DIRK_OK);
        assert_int_equal(again, kernels);
        assert_int_equal(fake.loads, kernels);
        assert_int_equal(fake.libraries, kernels); /* plain modules would have been compiled one at a time */
        dirk_destroy(handle);
        assert_int_equal(fake.libraries, 0);

        handle = new_handle(cases[i].workspace_bytes);
        call_each(handle, &cases[i].range, NULL);
        assert_int_equal(fake.loads, 2 * kernels);
        dirk_destroy(handle);
    }
}

/* With RGB, each kind of convolution copies a tensor first, and so has several kernels. */
static void a_prepared_convolution_loads_nothing_more(void **state) {
    const dirk_conv_axis axis = {.input = 32, .filter = 3, .pad_before = 1, .pad_after = 1, .stride = 2};
    for (int kind = DIRK_CONV_FORWARD; kind <= DIRK_CONV_WEIGHT_GRADIENT; kind++) {
        install(state);
        dirk_handle *handle = new_handle(WORKSPACE_BYTES);
        dirk_conv_args args = DIRK_CONV_INIT;
        args.kind = (dirk_conv_kind)kind;
        args.n = 8, args.c = 3, args.k = 64, args.rank = 2;
        args.axes[0] = args.axes[1] = axis;
        args.x.type = args.w.type = args.y.type = DIRK_F16;
        size_t kernels;
        assert_int_equal(dirk_conv_prepare(handle, &args, &fake, &kernels), DIRK_OK);
        assert_true(kernels > 1);
        assert_int_equal(fake.loads, kernels);
        assert_int_equal(fake.launches, 0);

        args.x.data = (void *)(1ul << 32), args.w.data = (void *)(2ul << 32), args.y.data = (void *)(3ul << 32);
        assert_int_equal(dirk_conv(handle, &args, &fake), DIRK_OK);
        assert_true(fake.launches >= (int)kernels);
        assert_int_equal(fake.loads, kernels);

        args.rank = 4;
        assert_int_equal(dirk_conv_prepare(handle, &args, &fake, &kernels), DIRK_INVALID_ARGUMENT);
        assert_int_equal(kernels, 0);
        dirk_destroy(handle);
    }
}

/* With no addresses, trmm is not in place. If B is D, it also needs the kernel that copies B. */
static void a_prepared_routine_loads_nothing_more(void **state) {
    for (int is_in_place = 0; is_in_place < 2; is_in_place++) {
        install(state);
        dirk_handle *handle = new_handle(WORKSPACE_BYTES);
        dirk_blas_args args = DIRK_BLAS_INIT;
        args.routine = DIRK_TRMM;
        args.m = 256, args.n = 192;
        args.a.type = args.b.type = args.d.type = DIRK_F32;
        if (is_in_place)
            args.b.data = args.d.data = (void *)(3ul << 32);
        size_t kernels;
        assert_int_equal(dirk_blas_prepare(handle, &args, &fake, &kernels), DIRK_OK);
        assert_int_equal(kernels, 1 + is_in_place);
        assert_int_equal(fake.loads, kernels);
        assert_int_equal(fake.launches, 0);

        args.a.data = (void *)(1ul << 32), args.d.data = (void *)(3ul << 32);
        args.b.data = is_in_place ? args.d.data : (void *)(2ul << 32);
        assert_int_equal(dirk_blas(handle, &args, &fake), DIRK_OK);
        assert_int_equal(fake.launches, kernels);
        assert_int_equal(fake.loads, kernels);
        dirk_destroy(handle);
    }
}

static void a_prepared_quantisation_serves_any_number_of_rows(void **state) {
    (void)state;
    dirk_handle *handle = new_handle(0);
    dirk_quantize_args args = DIRK_QUANTIZE_INIT;
    args.rows = 64, args.columns = 512;
    args.x.type = DIRK_BF16, args.y.type = DIRK_E4M3;
    args.scales = (dirk_block_scales){.type = DIRK_F32, .block = {1, 128}};
    size_t kernels;
    assert_int_equal(dirk_quantize_prepare(handle, &args, &fake, &kernels), DIRK_OK);
    assert_int_equal(kernels, 1);
    assert_int_equal(fake.loads, 1);
    assert_int_equal(fake.launches, 0);

    args.x.data = (void *)(1ul << 32), args.y.data = (void *)(2ul << 32), args.scales.data = (void *)(3ul << 32);
    for (args.rows = 1; args.rows <= 4096; args.rows *= 64)
        assert_int_equal(dirk_quantize(handle, &args, &fake), DIRK_OK);
    assert_int_equal(fake.launches, 3);
    assert_int_equal(fake.loads, 1);

    args.scales.block[0] = 2;
    assert_int_equal(dirk_quantize_prepare(handle, &args, &fake, &kernels), DIRK_UNSUPPORTED);
    assert_int_equal(kernels, 0);
    dirk_destroy(handle);
}

static void a_prepared_backward_pass_loads_just_what_the_calls_would(void **state) {
    (void)state;
    const dirk_attention_range range = {.size = sizeof range, .queries = {64, 1024, 320}, .keys = {64, 2048, 992}};
    dirk_attention_args args = DIRK_ATTENTION_INIT;
    dirk_attention_tensor *tensors[] = {&args.q,     &args.k,   &args.v,   &args.out, &args.lse,
                                        &args.d_out, &args.d_q, &args.d_k, &args.d_v};
    args.sequences = 2, args.heads = 4, args.kv_heads = 2, args.head_size = 64;
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        tensors[i]->type = tensors[i] == &args.lse ? DIRK_F32 : DIRK_BF16;
    dirk_handle *handles[] = {new_handle(WORKSPACE_BYTES), new_handle(WORKSPACE_BYTES)};
    size_t kernels;
    assert_int_equal(dirk_attention_backward_prepare(handles[0], &args, &range, &fake, &kernels), DIRK_OK);
    assert_true(kernels > 1);
    assert_int_equal(fake.loads, kernels);
    assert_int_equal(fake.launches, 0);

    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        tensors[i]->data = (void *)((8 + i) << 32);
    for (size_t i = 0; i < COUNT_OF(handles); i++) { /* the second has not been prepared */
        for (args.queries = range.queries.first; args.queries <= range.queries.last; args.queries += range.queries.step)
            for (args.keys = range.keys.first; args.keys <= range.keys.last; args.keys += range.keys.step)
                assert_int_equal(dirk_attention_backward(handles[i], &args, &fake), DIRK_OK);
        assert_int_equal(fake.loads, (1 + i) * kernels);
        dirk_destroy(handles[i]);
    }
}

static void prepare_uses_threads_that_end_with_it(void **state) {
    (void)state;
    dirk_handle *handle = new_handle(0);
    const dirk_gemm_args args = unplaced(0, 4096, 4096);
    const dirk_gemm_range range = {.size = sizeof range, .m = {1, 4096, 16}};
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    fake.load_result = CUDA_OUT_OF_MEMORY;
    assert_int_equal(dirk_gemm_prepare(handle, &args, &range, NULL, NULL), DIRK_OUT_OF_MEMORY);
    assert_non_null(strstr(dirk_last_error(), "cannot load PTX"));
    fake.load_result = CUDA_SUCCESS;
    assert_int_equal(dirk_gemm_prepare(handle, &args, &range, NULL, NULL), DIRK_OK);
    assert_int_equal(fake.most_loading > 0, CPU_COUNT(&cores) > 1);
    for (int wait = 0; wait < 1000 && thread_count() > 1; wait++) /* /proc lists a joined thread a moment longer */
        usleep(1000);
    assert_int_equal(thread_count(), 1);
    dirk_destroy(handle);
}

static void each_card_gets_kernels_that_suit_it(void **state) {
    static const struct {
        const char *name;
        int capability, shared_kib;
        bool has_mma;
    } cards[] = {
        {"NVIDIA GeForce GTX 1660 SUPER", 75, 64, false},
        {"NVIDIA GeForce MX550", 75, 64, false},
        {"Quadro T2000 with Max-Q Design", 75, 64, false},
        {"NVIDIA T400 4GB", 75, 64, false},
        {"Tesla T4", 75, 64, true},
        {"Quadro RTX 4000", 75, 64, true},
        {"NVIDIA GeForce MX570", 86, 99, true},
        {"NVIDIA B200", 100, 227, true},
        {"NVIDIA GeForce RTX 5090", 120, 99, true},
    };
    for (size_t i = 0; i < COUNT_OF(cards); i++) {
        install(state);
        fake.name = cards[i].name, fake.capability = cards[i].capability, fake.shared_limit = cards[i].shared_kib << 10;
        dirk_handle *handle = new_handle(0);
        assert_int_equal(launches_of(handle, placed(4096, 4096, 4096), NULL), 1);
        if (fake.saw_wgmma || fake.saw_mma != cards[i].has_mma || fake.most_shared > (unsigned)fake.shared_limit)
            fail_msg("%s got the wrong kernel", fake.name);
        dirk_destroy(handle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(prepare_loads_just_what_the_calls_would, install),
        cmocka_unit_test(a_prepared_convolution_loads_nothing_more),
        cmocka_unit_test(a_prepared_routine_loads_nothing_more),
        cmocka_unit_test_setup(a_prepared_quantisation_serves_any_number_of_rows, install),
        cmocka_unit_test_setup(a_prepared_backward_pass_loads_just_what_the_calls_would, install),
        cmocka_unit_test_setup(prepare_uses_threads_that_end_with_it, install),
        cmocka_unit_test_setup(each_card_gets_kernels_that_suit_it, install),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
