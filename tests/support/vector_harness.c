/* Usage: harness CASE IN_BYTES OUT_BYTES. Runs one case of cases.h on each record of stdin, to stdout.
 *
 * Both records end where an unmapped page begins, so that an access past either is a crash.
 */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "simd.h"

#define CASE(name, ...) static void case_##name(const char *in, char *out) { (void)in; __VA_ARGS__; }
#include "cases.h"
#undef CASE

static const struct {
    const char *name;
    void (*run)(const char *, char *);
} CASES[] = {
#define CASE(name, ...) {#name, case_##name},
#include "cases.h"
};

static char *before_guard_page(size_t bytes) {
    enum { LARGEST_PAGE = 1 << 16 };
    char *pages = mmap(NULL, 2 * LARGEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + LARGEST_PAGE, LARGEST_PAGE, PROT_NONE) != 0) abort();
    return pages + LARGEST_PAGE - bytes;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 4 && i < sizeof CASES / sizeof *CASES; i++) {
        if (strcmp(CASES[i].name, argv[1]) != 0) continue;
        const size_t in_bytes = strtoul(argv[2], NULL, 10), out_bytes = strtoul(argv[3], NULL, 10);
        char *in = before_guard_page(in_bytes), *out = before_guard_page(out_bytes);
        while (fread(in, in_bytes, 1, stdin) == 1) {
            CASES[i].run(in, out);
            fwrite(out, out_bytes, 1, stdout);
        }
        return 0;
    }
    return 2;
}
