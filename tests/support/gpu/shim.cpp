// Runs CUDA kernels on the host: one fiber a thread, with shuffles and barriers as the only switch points.
//
// Blocks, warps and lanes run in a seeded random order, and a warp runs as far ahead of the others as it may, so code
// that lacks a barrier reads the wrong thing. Shared memory starts as NaN. Each buffer is a heap block of its exact
// size, so AddressSanitizer, which the kernels are built with, sees any access past one.
//
// It serves launches from stdin until that closes; shim.py has the other end. A fault ends the process.

#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

struct Index {
    unsigned x, y;
};
Index threadIdx, blockIdx, gridDim;
alignas(16) unsigned char shared_memory[256 << 10];

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 512 << 10;

enum Stop { SHUFFLE, WARP_BARRIER, BLOCK_BARRIER, END };

struct Fiber {
    void* resume[5];
    Stop stop;
    unsigned offered, source, received;
} fibers[MOST_THREADS];

void* scheduler[5];
void (*kernel)(const uint64_t*);
std::vector<uint64_t> arguments;
std::minstd_rand randomness;

[[noreturn]] void fail(const char* message) {
    fprintf(stderr, "shim: %s (block %u, %u)\n", message, blockIdx.x, blockIdx.y);
    _Exit(1);
}

// swapcontext makes two system calls a switch; these builtins make none.
[[gnu::noinline]] void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noinline]] void switch_to(void** to, void** from) {
    if (!__builtin_setjmp(from)) jump(to);
}

void stop_at(Stop stop) {
    fibers[threadIdx.x].stop = stop;
    switch_to(scheduler, fibers[threadIdx.x].resume);
}

void fiber_main() {
    for (;;) {
        stop_at(END);
        kernel(arguments.data());
    }
}

[[gnu::noinline]] void start_fiber(unsigned thread) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = malloc(STACK_BYTES), .ss_flags = 0, .ss_size = STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    threadIdx.x = thread;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

std::vector<unsigned> shuffled(unsigned count) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), randomness);
    return order;
}

// Runs a warp until it needs the rest of its block.
Stop run_warp(unsigned warp) {
    Fiber* const lanes = fibers + warp * WARP;
    for (const auto order = shuffled(WARP);;) {
        for (unsigned lane : order) {
            threadIdx.x = warp * WARP + lane;
            switch_to(lanes[lane].resume, scheduler);
        }
        const Stop stop = lanes[0].stop;
        for (int lane = 0; lane < WARP; ++lane) {
            if (lanes[lane].stop != stop) fail("some lanes of a warp missed a shuffle or a barrier");
            if (stop == SHUFFLE) lanes[lane].received = lanes[lanes[lane].source].offered;
        }
        if (stop == BLOCK_BARRIER || stop == END) return stop;
    }
}

void run_block(unsigned threads, size_t shared_bytes) {
    memset(shared_memory, 0xff, shared_bytes);
    for (unsigned ended = 0; !ended;) {
        for (unsigned warp : shuffled(threads / WARP)) ended += run_warp(warp) == END;
        if (ended && ended != threads / WARP) fail("some warps of a block missed a barrier");
    }
}

void read_bytes(void* into, size_t size) {
    if (fread(into, 1, size, stdin) != size) _Exit(0);
}
uint64_t read_word() {
    uint64_t word;
    read_bytes(&word, sizeof word);
    return word;
}
std::string read_text() {
    std::string text(read_word(), 0);
    read_bytes(text.data(), text.size());
    return text;
}

struct Buffer {
    char* block;
    size_t lead, size;  // The lead gives its first byte the alignment that it had.
    bool written;
};

void serve_launch() {
    const std::string path = read_text(), name = read_text();
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (!library || !(kernel = reinterpret_cast<decltype(kernel)>(dlsym(library, name.c_str())))) fail(dlerror());
    gridDim.x = read_word(), gridDim.y = read_word();
    const size_t threads = read_word(), shared_bytes = read_word();
    randomness.seed(read_word());
    if (threads % WARP) fail("a block is not a whole number of warps");

    std::vector<Buffer> buffers(read_word());
    for (Buffer& buffer : buffers) {
        buffer.lead = read_word(), buffer.size = read_word(), buffer.written = read_word();
        if (posix_memalign(reinterpret_cast<void**>(&buffer.block), 256, buffer.lead + buffer.size)) fail("no memory");
        read_bytes(buffer.block + buffer.lead, buffer.size);
        __asan_poison_memory_region(buffer.block, buffer.lead);
    }
    arguments.resize(read_word());
    for (uint64_t& argument : arguments) {
        argument = read_word();
        if (const uint64_t number = read_word())
            argument += uint64_t(buffers[number - 1].block + buffers[number - 1].lead);
    }

    __asan_unpoison_memory_region(shared_memory, shared_bytes);
    __asan_poison_memory_region(shared_memory + shared_bytes, sizeof shared_memory - shared_bytes);
    for (unsigned block : shuffled(gridDim.x * gridDim.y)) {
        blockIdx = {block % gridDim.x, block / gridDim.x};
        run_block(threads, shared_bytes);
    }

    fputc('!', stdout);
    for (const Buffer& buffer : buffers) {
        if (buffer.written) fwrite(buffer.block + buffer.lead, 1, buffer.size, stdout);
        free(buffer.block);
    }
    fflush(stdout);
}

}  // namespace

unsigned __shfl_sync(unsigned mask, unsigned word, int source) {
    if (mask != ~0u || source < 0 || source >= WARP) fail("a shuffle has a partial mask, or a source outside its warp");
    Fiber& fiber = fibers[threadIdx.x];
    fiber.offered = word, fiber.source = source;
    stop_at(SHUFFLE);
    return fiber.received;
}
void __syncwarp() { stop_at(WARP_BARRIER); }
void __syncthreads() { stop_at(BLOCK_BARRIER); }

namespace rw {
float half_to_float(unsigned short half) { return __builtin_bit_cast(_Float16, half); }
unsigned short float_to_half(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
}  // namespace rw

int main() {
    for (unsigned thread = 0; thread < MOST_THREADS; ++thread) start_fiber(thread);
    for (;;) serve_launch();
}
