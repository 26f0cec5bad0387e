/* The public calls that concern a handle and its memory. */
#include "ops/launch/handle.h"
#include "ops/launch/workspace.h"
#include <dirk/tuning.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *dirk_version(void) { return DIRK_VERSION; }

dirk_status require_handle(const dirk_handle *handle) { return handle ? DIRK_OK : INVALID("the handle is NULL"); }

dirk_status handle_create(const dirk_options *options, dirk_handle **handle) {
    if (!handle)
        return INVALID("dirk_create has nowhere to put the handle");
    *handle = NULL;
    dirk_options chosen = {0};
    if (options)
        TRY(read_sized("dirk_options", options, END_OF(dirk_options, arch), &chosen, sizeof chosen));
    const char *which = chosen.device ? chosen.device : getenv("DIRK_DEVICE");
    const char *arch = chosen.arch ? chosen.arch : getenv("DIRK_ARCH");
    Device *device;
    TRY(device_open(which && *which ? which : "gpu", chosen.arch || (arch && *arch) ? arch : NULL, &device));
    Cache *cache = cache_new(device);
    if (!cache || !(*handle = malloc(sizeof **handle))) {
        cache_free(cache);
        device_close(device);
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    }
    **handle =
        (dirk_handle){device, cache, chosen.workspace_bytes ? chosen.workspace_bytes : MOST_WORKSPACE_BYTES, NULL};
    return DIRK_OK;
}

void handle_load_default_tuning(dirk_handle *handle) {
    const char *tuning = getenv("DIRK_TUNING"), *warnings;
    if (tuning && *tuning && dirk_load_tuning(handle, tuning, &warnings) == DIRK_OK)
        fputs(warnings, stderr);
}

dirk_status dirk_create(const dirk_options *options, dirk_handle **handle) {
    TRY(handle_create(options, handle));
    handle_load_default_tuning(*handle);
    return DIRK_OK;
}

dirk_status dirk_destroy(dirk_handle *handle) {
    if (handle) {
        tuning_free(handle->tuning);
        cache_free(handle->cache);
        device_close(handle->device);
        free(handle);
    }
    return DIRK_OK;
}

dirk_status dirk_malloc(dirk_handle *handle, size_t bytes, void **memory) {
    TRY(require_handle(handle));
    if (!memory)
        return INVALID("dirk_malloc has nowhere to put the address");
    DeviceAddress address = 0;
    dirk_status status = device_alloc(handle->device, bytes, &address);
    memcpy((void *)memory, &address, sizeof *memory);
    return status;
}

dirk_status dirk_free(dirk_handle *handle, void *memory) {
    TRY(require_handle(handle));
    return memory ? device_free(handle->device, (uintptr_t)memory) : DIRK_OK;
}

static dirk_status check_copy(const dirk_handle *handle, const void *to, const void *from, size_t bytes) {
    TRY(require_handle(handle));
    if (bytes && (!to || !from))
        return INVALID("cannot copy %zu bytes %s NULL", bytes, to ? "from" : "to");
    return DIRK_OK;
}

dirk_status dirk_upload(dirk_handle *handle, void *to_device, const void *from_host, size_t bytes) {
    TRY(check_copy(handle, to_device, from_host, bytes));
    return device_upload(handle->device, (uintptr_t)to_device, from_host, bytes);
}

dirk_status dirk_download(dirk_handle *handle, void *to_host, const void *from_device, size_t bytes) {
    TRY(check_copy(handle, to_host, from_device, bytes));
    return device_download(handle->device, to_host, (uintptr_t)from_device, bytes);
}

dirk_status dirk_synchronize(dirk_handle *handle, dirk_stream stream) {
    TRY(require_handle(handle));
    return device_synchronize(handle->device, stream);
}
