// Runs CUDA kernels on the host: one fiber a thread, with shuffles, barriers and sleeps as the only switch points.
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

constexpr int WARP = 32, MOST_FIBERS = 4096, STACK_BYTES = 512 << 10;

enum Stop { READY, SHUFFLE, WARP_BARRIER, BLOCK_BARRIER, ASLEEP, END };

struct Fiber {
    void* resume[5];
    Stop stop;
    unsigned offered, source, received;
} fibers[MOST_FIBERS], *running;
unsigned started;

// One that has begun. Its threads are the fibers from `first` on.
struct Block {
    Index index;
    Fiber* first;
    std::vector<unsigned char> shared;  // While another block has `shared_memory`.
};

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
    running->stop = stop;
    switch_to(scheduler, running->resume);
}

void fiber_main() {
    for (;;) {
        stop_at(END);
        kernel(arguments.data());
    }
}

[[gnu::noinline]] void start_fiber() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = malloc(STACK_BYTES), .ss_flags = 0, .ss_size = STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    running = fibers + started++;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

std::vector<unsigned> shuffled(unsigned count) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), randomness);
    return order;
}

// Runs a warp until it needs the rest of its block, or a lane of it sleeps.
Stop run_warp(Fiber* lanes, unsigned first_thread) {
    for (const auto order = shuffled(WARP);;) {
        bool sleeps = false;
        for (unsigned lane : order) {
            running = lanes + lane, threadIdx.x = first_thread + lane;
            if (running->stop == READY || running->stop == ASLEEP) switch_to(running->resume, scheduler);
            sleeps |= running->stop == ASLEEP;
        }
        if (sleeps) return ASLEEP;
        const Stop stop = lanes[0].stop;
        for (int lane = 0; lane < WARP; ++lane) {
            if (lanes[lane].stop != stop) fail("some lanes of a warp missed a shuffle or a barrier");
            if (stop == SHUFFLE) lanes[lane].received = lanes[lanes[lane].source].offered;
        }
        if (stop == BLOCK_BARRIER || stop == END) return stop;
        for (int lane = 0; lane < WARP; ++lane) lanes[lane].stop = READY;
    }
}

// Runs a block until it ends, or waits for another. `barriers` counts those that it passes.
Stop run_block(Block& block, unsigned threads, size_t& barriers) {
    blockIdx = block.index;
    std::copy(block.shared.begin(), block.shared.end(), shared_memory);
    for (;; ++barriers) {
        unsigned stops[END + 1] = {}, votes = 0;
        for (unsigned warp : shuffled(threads / WARP)) ++stops[run_warp(block.first + warp * WARP, warp * WARP)];
        if (stops[ASLEEP]) return std::copy_n(shared_memory, block.shared.size(), block.shared.begin()), ASLEEP;
        if (stops[END] && stops[BLOCK_BARRIER]) fail("some warps of a block missed a barrier");
        if (stops[END]) return ++barriers, END;
        std::for_each_n(block.first, threads, [&](Fiber& fiber) { votes |= fiber.offered; });
        std::for_each_n(block.first, threads, [&](Fiber& fiber) { fiber.stop = READY, fiber.received = votes; });
    }
}

// Only in a cooperative launch do the blocks run side by side.
void run_grid(unsigned threads, size_t shared_bytes, bool is_cooperative) {
    std::vector<unsigned> waiting = shuffled(gridDim.x * gridDim.y);
    while (!waiting.empty()) {
        std::vector<Block> blocks;
        for (size_t count = is_cooperative ? waiting.size() : 1; blocks.size() < count; waiting.pop_back()) {
            if ((blocks.size() + 1) * threads > MOST_FIBERS) fail("a cooperative launch has too many threads");
            while (started < (blocks.size() + 1) * threads) start_fiber();
            const Index index{waiting.back() % gridDim.x, waiting.back() / gridDim.x};
            blocks.push_back({index, fibers + blocks.size() * threads, std::vector<unsigned char>(shared_bytes, 0xff)});
            std::for_each_n(blocks.back().first, threads, [](Fiber& fiber) { fiber.stop = READY; });
        }
        while (!blocks.empty()) {
            size_t barriers = 0;
            std::shuffle(blocks.begin(), blocks.end(), randomness);
            for (auto block = blocks.begin(); block != blocks.end();)
                block = run_block(*block, threads, barriers) == END ? blocks.erase(block) : block + 1;
            if (!barriers) fail("blocks wait for one that never comes");
        }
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
    const size_t threads = read_word(), shared_bytes = read_word(), is_cooperative = read_word();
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
    run_grid(threads, shared_bytes, is_cooperative);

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
    Fiber& fiber = *running;
    fiber.offered = word, fiber.source = source;
    stop_at(SHUFFLE);
    return fiber.received;
}
void __syncwarp() { stop_at(WARP_BARRIER); }
int __syncthreads_or(int vote) {
    running->offered = vote != 0;
    stop_at(BLOCK_BARRIER);
    return running->received;
}
void __syncthreads() { __syncthreads_or(0); }
void __nanosleep(unsigned) { stop_at(ASLEEP); }

namespace rw {
float half_to_float(unsigned short half) { return __builtin_bit_cast(_Float16, half); }
unsigned short float_to_half(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
}  // namespace rw

int main() {
    for (;;) serve_launch();
}
