/* doctor.c: `dirk doctor`, a description of this machine for a bug report. */
#include "cli/verify/verify.h"
#include "device/driver.h"
#include "profile/peers/cublaslt.h"
#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };

/* Each row is flushed, so that those before a crash in the driver are kept. */
static PRINTF_LIKE(3, 4) void row(FILE *to, const char *label, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(to, "%-14s", label);
    vfprintf(to, format, args);
    va_end(args);
    fputc('\n', to);
    fflush(to);
}

/* What follows the key on the first line of a file that starts with it. */
static const char *look_up(const char *path, const char *key, char line[LINE_BYTES]) {
    FILE *file = fopen(path, "re");
    char *value = NULL;
    while (file && !value && fgets(line, LINE_BYTES, file))
        if (!strncmp(line, key, strlen(key)))
            value = line + strlen(key) + strspn(line + strlen(key), " \t:=\"");
    if (file)
        fclose(file);
    if (value)
        value[strcspn(value, "\"\n")] = 0;
    return value ? value : "unknown";
}

static void describe_limit(FILE *to, const char *label, int resource) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        row(to, label, "%llu KiB", (unsigned long long)limit.rlim_cur >> 10);
}

static void describe_host(FILE *to) {
    char line[LINE_BYTES], libc[64] = "unknown";
    struct utsname system = {0};
    cpu_set_t cores;
    uname(&system);
    confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc);
#ifdef __clang__
    row(to, "Dirk", DIRK_VERSION ", built by " __VERSION__);
#else
    row(to, "Dirk", DIRK_VERSION ", built by gcc " __VERSION__);
#endif
    row(to, "System", "%s; %s %s %s; %s", look_up("/etc/os-release", "PRETTY_NAME", line), system.sysname,
        system.release, system.machine, libc);
    row(to, "CPU", "%s; %d usable cores", look_up("/proc/cpuinfo", "model name", line),
        sched_getaffinity(0, sizeof cores, &cores) ? (int)sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&cores));
    row(to, "Memory", "%ld MiB", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20);
    long long allowed = strtoll(look_up("/sys/fs/cgroup/memory.max", "", line), NULL, 10);
    if (allowed)
        row(to, "Memory limit", "%lld MiB", allowed >> 20);
    describe_limit(to, "Stack limit", RLIMIT_STACK);
    describe_limit(to, "Address limit", RLIMIT_AS);
}

bool is_dirk_setting(const char *setting) {
    static const char *const starts[] = {"DIRK_",       "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=",
                                         "CUDA_CACHE_", "CUDA_LAUNCH_BLOCKING=", "CUDA_MODULE_LOADING="};
    const char *end = setting;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    for (size_t i = 0; *end == '=' && i < COUNT_OF(starts); i++)
        if (!strncmp(setting, starts[i], strlen(starts[i])))
            return true;
    return false;
}

static void describe_cublaslt(FILE *to, Device *device) {
    Cublaslt *library;
    if (cublaslt_open(device, &library) != DIRK_OK) {
        row(to, "cuBLASLt", "%s", dirk_last_error());
        return;
    }
    size_t version = cublaslt_version(library);
    row(to, "cuBLASLt", "%zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
    cublaslt_close(library);
}

static void describe_device(FILE *to, const char *label, const char *which, bool with_peer) {
    Device *device;
    if (device_open(which, NULL, &device) != DIRK_OK) {
        row(to, label, "%s", dirk_last_error());
        return;
    }
    const DeviceInfo *info = device_info(device);
    char arch[ARCH_NAME_BYTES];
    row(to, label, "%s; %s, %d SMs, %u KiB of shared memory a block", info->name, arch_name(info->arch, arch),
        info->sm_count, info->shared_limit >> 10);
    if (with_peer)
        describe_cublaslt(to, device);
    device_close(device);
}

static void describe_gpus(FILE *to) {
    char line[LINE_BYTES];
    if (access("/proc/driver/nvidia/version", R_OK) == 0)
        row(to, "Kernel module", "%s", look_up("/proc/driver/nvidia/version", "NVRM version", line));
    if (driver_load() != DIRK_OK) {
        row(to, "Driver", "%s", dirk_last_error());
        return;
    }
    int count = 0;
    driver.cuDeviceGetCount(&count);
    row(to, "Driver", "for CUDA %d.%d; %d GPU%s", driver.version / 1000, driver.version % 1000 / 10, count,
        count == 1 ? "" : "s");
    for (int i = 0; i < count; i++) {
        snprintf(line, sizeof line, "GPU %d", i);
        describe_device(to, line, line + strlen("GPU "), i == count - 1);
    }
}

void describe_machine(FILE *to) {
    describe_host(to);
    for (char **setting = environ; *setting; setting++)
        if (is_dirk_setting(*setting))
            row(to, "Setting", "%s", *setting);
    describe_device(to, "Simulator", "sim", false);
    describe_gpus(to);
    row(to, "--device=auto", "%s", device_probe_gpu(NULL) == DIRK_OK ? "takes the GPU" : "takes the simulator");
}

int command_doctor(int count, char **words) {
    VerifyRequest request = {0};
    const Flag flags[] = {
        {"verify", 0, "[PART]", &request.part, false,
         "test the GPU for a few minutes, with probes, problems or all (all)", NULL},
        {"count", 0, "NUMBER", &request.count, false, "only so many probes, and as many problems; 50 takes seconds",
         NULL},
        {"seed", 0, "NUMBER", &request.seed, false, "decides the problems, and the order of the probes (0)", NULL},
        {"device", 0, "WHICH", &request.options.device, false,
         "gpu, a GPU's number, sim or sim:CARD (DIRK_DEVICE, or gpu)", NULL},
        {"output", 'o', "FILE", &request.path, false, "where the report goes (dirk-verify.txt)", NULL},
        {0}};
    flags_parse(&(Syntax){.command = "doctor",
                          .about =
                              "Describes this build, the machine, the NVIDIA driver and its GPUs, and says why a "
                              "GPU cannot be used.\nWith --verify it tests one GPU, even with the kernels that have "
                              "never run on its kind, and writes a report\nthat has nothing private in it. The other "
                              "flags are for that.",
                          .flags = flags},
                count, words);
    if (!request.part && (request.count || request.seed || request.options.device || request.path))
        usage_error("--count, --seed, --device and --output need --verify");
    if (!request.part) {
        describe_machine(stdout);
        return EXIT_OK;
    }
    if (request.options.device && !device_name_is_valid(request.options.device))
        usage_error("--device must be " DEVICE_NAMES ", not '%s'", request.options.device);
    return verify_device(&request);
}
