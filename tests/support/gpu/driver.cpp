// A test double of libcuda.so.1, with the entry points that cuda.core reaches. It has two devices, whose memory is the
// host's. It checks what the real driver would, logs what orders or waits, and hands launches to double.py.
// What the real driver would let pass, and then get wrong, it notes as a broken rule.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "queues.h"

namespace {

enum Status {
    OK, INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, TOO_LARGE = 720, NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900
};

constexpr int DEVICES = 2, MULTIPROCESSORS = 4, MOST_SHARED_BYTES = 227 << 10;
constexpr int RELAXED = 2, COOPERATIVE = 2;  // A mode of capture, and an attribute of a launch.
constexpr Handle FIRST_CONTEXT = 0x1000, FIRST_POOL = 0x2000;

struct Allocation {
    size_t size;
    int device;
    Clock uses;
};
struct Kernel {
    const char* image;
    int most_shared_bytes[DEVICES];
};
struct LaunchConfig {
    unsigned grid[3], block[3], shared_bytes;
    Handle stream;
    struct { int id, padding, value[16]; }* attributes;
    unsigned attribute_count;
};
using Launcher = int (*)(const char* image, const unsigned* sizes, bool is_cooperative, Handle stream, int device,
                         void** arguments);

// Never destroyed, since cuda.core may free memory as the process ends.
auto& allocations = *new std::map<uintptr_t, Allocation>;
auto& events = *new std::string;
auto& queues = *new Queues;
auto& libraries = *new std::multiset<const char*>;
std::recursive_mutex lock;
Launcher launcher;
thread_local Handle context;
thread_local int capture_mode;
size_t free_bytes = size_t(1) << 30;
Handle next_handle = 0x10000;

int current_device() { return int(context - FIRST_CONTEXT); }

Status log(const char* event, Handle stream) {
    if (launcher) events += std::string(event) + " " + std::to_string(stream) + "\n";
    return context ? OK : INVALID_CONTEXT;
}

template <class T, class Value> Status give(T* into, Value value) {
    *into = T(value);
    return OK;
}

// The allocation that holds or ends at an address.
std::pair<const uintptr_t, Allocation>* holder(uintptr_t address) {
    std::lock_guard guard(lock);
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    return --after, address <= after->first + after->second.size ? &*after : nullptr;
}

// Some calls spoil any capture. Others do so on the capture's own stream, or from a thread that has not opted out.
bool spares_capture(const char* call, bool is_ever_safe = false, Handle stream = 0) {
    const bool is_safe = is_ever_safe && capture_mode == RELAXED && stream != queues.capturing;
    return queues.require(!queues.capturing || is_safe, std::string(call) + " during a capture");
}

Status allocate(uintptr_t* address, size_t size, int device, Handle stream) {
    void* memory;
    if (!spares_capture("an allocation", true, stream)) return CAPTURE_UNSUPPORTED;
    if (size > free_bytes || posix_memalign(&memory, 256, size + 1)) return OUT_OF_MEMORY;
    memset(memory, 0xff, size);
    free_bytes -= size;
    allocations[*address = uintptr_t(memory)] = {size, device};
    return OK;
}

Status release(uintptr_t address, Handle stream) {
    if (!queues.require(context, "a buffer was freed on a thread with no context")) return INVALID_CONTEXT;
    if (!spares_capture("a free", true, stream)) return CAPTURE_UNSUPPORTED;
    const auto held = allocations.find(address);
    if (held == allocations.end()) return INVALID_VALUE;
    queues.require(queues.of(stream).is_after(held->second.uses), "a buffer was freed while queued work uses it");
    free_bytes += held->second.size;
    allocations.erase(held);
    free(reinterpret_cast<void*>(address));
    return OK;
}

Status copy(uintptr_t target, uintptr_t source, size_t size, Handle stream) {
    if (!holder(target) && !holder(source)) return INVALID_VALUE;
    if (!spares_capture("a copy from the host's memory", true, stream)) return CAPTURE_UNSUPPORTED;
    for (uintptr_t address : {target, source}) {
        const auto held = holder(address);
        if (held && address + size > held->first + held->second.size) return INVALID_VALUE;
        if (held) queues.use(held->second.uses, stream);
    }
    memcpy(reinterpret_cast<void*>(target), reinterpret_cast<void*>(source), size);
    return log("copy", stream);
}

Status synchronize(Handle stream, bool is_of_context) {
    if (!spares_capture("a synchronisation", !is_of_context, stream)) return CAPTURE_UNSUPPORTED;
    queues.host.catch_up(is_of_context ? queues.everything() : queues.of(stream));
    return log("synchronize", stream);
}

Status record(Handle event, Handle stream, bool is_of_context) {
    if (is_of_context && !spares_capture("an event of the whole context")) return CAPTURE_UNSUPPORTED;
    if (!is_of_context && stream == queues.capturing) queues.captured_events.insert(event);
    queues.events[event] = is_of_context ? queues.everything() : queues.of(stream);
    return log("record", stream);
}

Status wait(Handle stream, Handle event) {
    const bool is_isolated = stream != queues.capturing || queues.captured_events.count(event);
    if (!queues.require(is_isolated, "a capture waited for work outside it")) return CAPTURE_UNSUPPORTED;
    queues.of(stream).catch_up(queues.events[event]);
    return log("wait", stream);
}

// The answer is always that it has happened.
Status query(Handle event) {
    const bool is_real = queues.require(!queues.captured_events.count(event), "a captured event was queried");
    if (!is_real || !spares_capture("a query of an event", true)) return CAPTURE_UNSUPPORTED;
    queues.host.catch_up(queues.events[event]);
    return OK;
}

Status unload(const char* library) {
    if (!spares_capture("unloading a kernel")) return CAPTURE_UNSUPPORTED;
    libraries.erase(libraries.find(library));
    return OK;
}

Status pointer_attribute(void* value, int attribute, uintptr_t address) {
    const auto held = holder(address);
    switch (attribute) {
        case 2: return give(static_cast<unsigned*>(value), held ? 2 : 0);  // The type of memory.
        case 8: return give(static_cast<bool*>(value), false);             // Whether it is managed.
        case 9: return held ? give(static_cast<int*>(value), held->second.device) : INVALID_VALUE;
    }
    return NOT_SUPPORTED;
}

int device_attribute(int attribute) {
    switch (attribute) {
        case 16: return MULTIPROCESSORS;
        case 75: return 9;  // The major compute capability.
        case 95: return 1;  // It has cooperative launches.
        case 97: return MOST_SHARED_BYTES;
        case 115: return 1;  // It has memory pools.
    }
    return 0;
}

Status launch(const LaunchConfig* config, Kernel* kernel, void** arguments, void**) {
    if (std::lock_guard guard(lock); log("launch", config->stream)) return INVALID_CONTEXT;
    const auto &grid = config->grid, &block = config->block;
    const bool fits = grid[0] && grid[0] < 1u << 31 && grid[1] && grid[1] < 65536 && block[0] && block[0] <= 1024;
    if (!fits || int(config->shared_bytes) > kernel->most_shared_bytes[current_device()]) return INVALID_VALUE;
    const bool is_cooperative = std::any_of(config->attributes, config->attributes + config->attribute_count,
                                            [](const auto& each) { return each.id == COOPERATIVE && each.value[0]; });
    if (is_cooperative && grid[0] * grid[1] > MULTIPROCESSORS) return TOO_LARGE;
    if (!launcher) return OK;
    return Status(launcher(kernel->image, grid, is_cooperative, config->stream, current_device(), arguments));
}

const char* status_name(int status) {
    switch (status) {
        case INVALID_VALUE: return "CUDA_ERROR_INVALID_VALUE";
        case OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
        case INVALID_DEVICE: return "CUDA_ERROR_INVALID_DEVICE";
        case INVALID_CONTEXT: return "CUDA_ERROR_INVALID_CONTEXT";
        case TOO_LARGE: return "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE";
        case CAPTURE_UNSUPPORTED: return "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
        case NOT_SUPPORTED: return "CUDA_ERROR_NOT_SUPPORTED";
    }
    return "CUDA_ERROR_LAUNCH_FAILED";
}

#define ENTRY(name, parameters, ...) \
    {#name, reinterpret_cast<void*>(+[] parameters -> Status { std::lock_guard guard(lock); return __VA_ARGS__; })}
const std::map<std::string, void*> entries = {
    ENTRY(cuInit, (), OK),
    ENTRY(cuDriverGetVersion, (int* version), give(version, 13000)),
    ENTRY(cuGetErrorName, (int status, const char** name), give(name, status_name(status))),
    ENTRY(cuGetErrorString, (int status, const char** text), give(text, status_name(status))),
    ENTRY(cuDeviceGetCount, (int* count), give(count, DEVICES)),
    ENTRY(cuDeviceGet, (int* device, int number), number < DEVICES ? give(device, number) : INVALID_DEVICE),
    ENTRY(cuDeviceGetName, (char* name, int size), snprintf(name, size, "Test double"), OK),
    ENTRY(cuDeviceGetAttribute, (int* value, int attribute), give(value, device_attribute(attribute))),
    ENTRY(cuDevicePrimaryCtxRetain, (Handle* primary, int device), give(primary, FIRST_CONTEXT + device)),
    ENTRY(cuDevicePrimaryCtxRelease, (), OK),
    ENTRY(cuCtxGetCurrent, (Handle* current), give(current, context)),
    ENTRY(cuCtxSetCurrent, (Handle current), give(&context, current)),
    ENTRY(cuCtxGetDevice, (int* device), context ? give(device, current_device()) : INVALID_CONTEXT),
    ENTRY(cuCtxSynchronize, (), synchronize(0, true)),
    ENTRY(cuCtxRecordEvent, (Handle, Handle event), record(event, 0, true)),
    ENTRY(cuStreamCreateWithPriority, (Handle* stream), give(stream, next_handle++)),
    ENTRY(cuCtxGetStreamPriorityRange, (int* least, int* greatest), give(least, *greatest = 0)),
    ENTRY(cuStreamDestroy, (), OK),
    ENTRY(cuStreamGetCtx, (Handle, Handle* owner), context ? give(owner, context) : INVALID_CONTEXT),
    ENTRY(cuStreamIsCapturing, (Handle stream, int* status), give(status, stream && stream == queues.capturing)),
    ENTRY(cuStreamSynchronize, (Handle stream), synchronize(stream, false)),
    ENTRY(cuStreamWaitEvent, (Handle stream, Handle event), wait(stream, event)),
    ENTRY(cuEventCreate, (Handle* event), context ? give(event, next_handle++) : INVALID_CONTEXT),
    ENTRY(cuEventRecord, (Handle event, Handle stream), record(event, stream, false)),
    ENTRY(cuEventQuery, (Handle event), query(event)),
    ENTRY(cuEventDestroy, (Handle event), queues.events.erase(event), OK),
    ENTRY(cuThreadExchangeStreamCaptureMode, (int* mode), std::swap(*mode, capture_mode), OK),
    ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks), give(blocks, 1)),
    ENTRY(cuDeviceGetMemPool, (Handle* pool, int device), give(pool, FIRST_POOL + device)),
    ENTRY(cuMemPoolGetAttribute, (Handle, int, uint64_t* value), give(value, 0)),
    ENTRY(cuMemPoolSetAttribute, (), OK),
    ENTRY(cuMemAllocFromPoolAsync, (uintptr_t* at, size_t size, Handle pool, Handle stream),
          allocate(at, size, pool - FIRST_POOL, stream)),
    ENTRY(cuMemFreeAsync, (uintptr_t address, Handle stream), release(address, stream)),
    ENTRY(cuMemcpyAsync, (uintptr_t to, uintptr_t from, size_t size, Handle stream), copy(to, from, size, stream)),
    {"cuPointerGetAttribute", reinterpret_cast<void*>(pointer_attribute)},
    ENTRY(cuPointerGetAttributes, (unsigned count, int* attributes, void** values, uintptr_t address), [&] {
        for (unsigned each = 0; each < count; ++each) pointer_attribute(values[each], attributes[each], address);
        return OK;
    }()),
    ENTRY(cuLibraryLoadData, (const char** library, const char* image), give(library, *libraries.insert(image))),
    ENTRY(cuLibraryUnload, (const char* library), unload(library)),
    ENTRY(cuLibraryGetKernel, (Kernel** kernel, const char* library),
          give(kernel, new Kernel{library, {48 << 10, 48 << 10}})),
    ENTRY(cuKernelSetAttribute, (int attribute, int value, Kernel* kernel, int device),
          attribute == 8 && value <= MOST_SHARED_BYTES ? give(kernel->most_shared_bytes + device, value)
                                                       : INVALID_VALUE),
    {"cuLaunchKernelEx", reinterpret_cast<void*>(launch)},
};

// The bindings look up every entry point at once. Each that is missing here gets a stub that says its name if called.
std::vector<std::string> missing;
template <size_t NUMBER> Status stub() {
    fprintf(stderr, "the test double has no %s\n", missing[NUMBER].c_str());
    return NOT_SUPPORTED;
}
template <size_t... NUMBERS> void* stub_for(const char* name, std::index_sequence<NUMBERS...>) {
    static Status (*const stubs[])() = {stub<NUMBERS>...};
    missing.push_back(name);
    return missing.size() <= sizeof...(NUMBERS) ? reinterpret_cast<void*>(stubs[missing.size() - 1]) : nullptr;
}

}  // namespace

extern "C" {

Status cuGetProcAddress_v2(const char* name, void** entry, int, uint64_t, int* found) {
    *entry = entries.count(name) ? entries.at(name) : stub_for(name, std::make_index_sequence<800>());
    return found ? give(found, 0) : OK;
}

void double_set_launcher(Launcher to) { launcher = to; }

// Finds the buffer at an address, and notes that work on a stream uses it.
bool double_use(uintptr_t address, Handle stream, uintptr_t* start, size_t* size, int* device) {
    std::lock_guard guard(lock);
    const auto held = holder(address);
    if (!held) return false;
    *start = held->first, *size = held->second.size, *device = held->second.device;
    return queues.use(held->second.uses, stream), true;
}

void double_capture(Handle stream) { queues.capturing = stream; }
bool double_is_loaded(const char* image) { return libraries.count(image); }
size_t double_allocation_count() { return allocations.size(); }
size_t double_exchange_free_bytes(size_t size) { return std::exchange(free_bytes, size); }

const char* double_take_log(bool of_broken_rules) {
    static std::string taken;
    std::lock_guard guard(lock);
    taken = std::exchange(of_broken_rules ? queues.broken : events, "");
    return taken.c_str();
}
}
