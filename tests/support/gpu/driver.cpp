// A test double of libcuda.so.1, with the entry points that cuda.core reaches. It has two devices, whose memory is the
// host's. It checks what the real driver would, logs what orders or waits, and hands launches to double.py.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace {

enum Status { OK, INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };
using Handle = uintptr_t;

constexpr int DEVICES = 2, MULTIPROCESSORS = 4, MOST_SHARED_BYTES = 227 << 10;
constexpr size_t MOST_BYTES = size_t(1) << 30;
constexpr Handle FIRST_CONTEXT = 0x1000, FIRST_POOL = 0x2000;

struct Allocation {
    size_t size;
    int device;
};
struct Kernel {
    const char* image;
    int most_shared_bytes[DEVICES];
};
struct LaunchConfig {
    unsigned grid[3], block[3], shared_bytes;
    Handle stream;
};
using Launcher = int (*)(const char* image, const unsigned* sizes, Handle stream, int device, void** arguments);

// Never destroyed, since cuda.core may free memory as the process ends.
auto& allocations = *new std::map<uintptr_t, Allocation>;
auto& events = *new std::string;
std::mutex lock;
Launcher launcher;
thread_local Handle context;
Handle next_handle = 0x10000;

int current_device() { return int(context - FIRST_CONTEXT); }

Status log(const char* event, Handle stream) {
    std::lock_guard guard(lock);
    events += std::string(event) + " " + std::to_string(stream) + "\n";
    return context ? OK : INVALID_CONTEXT;
}

template <class T, class Value> Status give(T* into, Value value) {
    *into = T(value);
    return OK;
}

// The allocation that holds or ends at an address.
const std::pair<const uintptr_t, Allocation>* holder(uintptr_t address) {
    std::lock_guard guard(lock);
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    return --after, address <= after->first + after->second.size ? &*after : nullptr;
}

Status allocate(uintptr_t* address, size_t size, int device) {
    void* memory;
    if (size > MOST_BYTES || posix_memalign(&memory, 256, size + 1)) return OUT_OF_MEMORY;
    memset(memory, 0xff, size);
    std::lock_guard guard(lock);
    allocations[*address = uintptr_t(memory)] = {size, device};
    return OK;
}

Status release(uintptr_t address) {
    std::lock_guard guard(lock);
    if (!allocations.erase(address)) return INVALID_VALUE;
    free(reinterpret_cast<void*>(address));
    return OK;
}

Status copy(uintptr_t target, uintptr_t source, size_t size, Handle stream) {
    if (!holder(target) && !holder(source)) return INVALID_VALUE;
    for (uintptr_t address : {target, source})
        if (auto held = holder(address); held && address + size > held->first + held->second.size) return INVALID_VALUE;
    memcpy(reinterpret_cast<void*>(target), reinterpret_cast<void*>(source), size);
    return log("copy", stream);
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
        case 97: return MOST_SHARED_BYTES;
        case 115: return 1;  // It has memory pools.
    }
    return 0;
}

Status launch(const LaunchConfig* config, Kernel* kernel, void** arguments, void**) {
    if (log("launch", config->stream)) return INVALID_CONTEXT;
    const auto &grid = config->grid, &block = config->block;
    const bool fits = grid[0] && grid[0] < 1u << 31 && grid[1] && grid[1] < 65536 && block[0] && block[0] <= 1024;
    if (!fits || int(config->shared_bytes) > kernel->most_shared_bytes[current_device()]) return INVALID_VALUE;
    return launcher ? Status(launcher(kernel->image, grid, config->stream, current_device(), arguments)) : OK;
}

const char* status_name(int status) {
    switch (status) {
        case INVALID_VALUE: return "CUDA_ERROR_INVALID_VALUE";
        case OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
        case INVALID_DEVICE: return "CUDA_ERROR_INVALID_DEVICE";
        case INVALID_CONTEXT: return "CUDA_ERROR_INVALID_CONTEXT";
        case NOT_SUPPORTED: return "CUDA_ERROR_NOT_SUPPORTED";
    }
    return "CUDA_ERROR_LAUNCH_FAILED";
}

#define ENTRY(name, parameters, ...) {#name, reinterpret_cast<void*>(+[] parameters -> Status { return __VA_ARGS__; })}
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
    ENTRY(cuCtxSynchronize, (), log("synchronize", 0)),
    ENTRY(cuStreamCreateWithPriority, (Handle* stream), give(stream, next_handle++)),
    ENTRY(cuCtxGetStreamPriorityRange, (int* least, int* greatest), give(least, *greatest = 0)),
    ENTRY(cuStreamDestroy, (), OK),
    ENTRY(cuStreamGetCtx, (Handle, Handle* owner), context ? give(owner, context) : INVALID_CONTEXT),
    ENTRY(cuStreamIsCapturing, (Handle, int* capturing), give(capturing, 0)),
    ENTRY(cuStreamSynchronize, (Handle stream), log("synchronize", stream)),
    ENTRY(cuStreamWaitEvent, (Handle stream), log("wait", stream)),
    ENTRY(cuEventCreate, (Handle* event), context ? give(event, next_handle++) : INVALID_CONTEXT),
    ENTRY(cuEventRecord, (Handle, Handle stream), log("record", stream)),
    ENTRY(cuEventQuery, (), OK),
    ENTRY(cuEventDestroy, (), OK),
    ENTRY(cuThreadExchangeStreamCaptureMode, (), OK),
    ENTRY(cuDeviceGetMemPool, (Handle* pool, int device), give(pool, FIRST_POOL + device)),
    ENTRY(cuMemPoolGetAttribute, (Handle, int, uint64_t* value), give(value, 0)),
    ENTRY(cuMemPoolSetAttribute, (), OK),
    ENTRY(cuMemAllocFromPoolAsync, (uintptr_t* at, size_t size, Handle pool), allocate(at, size, pool - FIRST_POOL)),
    ENTRY(cuMemFreeAsync, (uintptr_t address), release(address)),
    {"cuMemcpyAsync", reinterpret_cast<void*>(copy)},
    {"cuPointerGetAttribute", reinterpret_cast<void*>(pointer_attribute)},
    ENTRY(cuPointerGetAttributes, (unsigned count, int* attributes, void** values, uintptr_t address), [&] {
        for (unsigned each = 0; each < count; ++each) pointer_attribute(values[each], attributes[each], address);
        return OK;
    }()),
    ENTRY(cuLibraryLoadData, (const char** library, const char* image), give(library, image)),
    ENTRY(cuLibraryUnload, (), OK),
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

bool double_find(uintptr_t address, uintptr_t* start, size_t* size, int* device) {
    const auto held = holder(address);
    if (held) *start = held->first, *size = held->second.size, *device = held->second.device;
    return held;
}

size_t double_allocation_count() { return allocations.size(); }

const char* double_take_events() {
    static std::string taken;
    std::lock_guard guard(lock);
    taken = std::exchange(events, "");
    return taken.c_str();
}
}
