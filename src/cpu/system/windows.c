/* system.h for Windows. */
#include "system.h"

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

double rw_seconds(void) {
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&each_second);
    return (double)ticks.QuadPart / (double)each_second.QuadPart;
}

void rw_yield(void) { SwitchToThread(); }

int rw_processors(void) {
    DWORD_PTR allowed = 0, all = 0;
    /* A mask has room for one group of 64 processors, so it counts only if someone has narrowed it. */
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed && allowed != all)
        return __builtin_popcountll(allowed);
    return (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

int rw_processor(void) { return -1; }
void rw_move_off(int processor) {}

void *rw_map(size_t bytes) { return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
void rw_unmap(void *start, size_t bytes) { VirtualFree(start, 0, MEM_RELEASE); }
void rw_prefer_huge_pages(void *start, size_t bytes) {} /* They take a privilege that users do not have. */

static _Thread_local char library_error[48];

void *rw_open_library(const char *path) {
    const int length = MultiByteToWideChar(CP_UTF8, 0, path, -1, NULL, 0);
    wchar_t *wide = malloc(length * sizeof *wide);
    HMODULE library = NULL;
    DWORD usual_mode;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &usual_mode); /* Or a damaged file would open a dialog. */
    if (wide && MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length))
        library = LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (!library) snprintf(library_error, sizeof library_error, "loading it gave Windows error %lu", GetLastError());
    SetThreadErrorMode(usual_mode, NULL);
    free(wide);
    return library;
}

const char *rw_library_error(void) { return library_error; }
void *rw_find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
void rw_close_library(void *library) { FreeLibrary(library); }
