/* threads.h, with workers that are started when they are first wanted and last as long as the process. They use Python's
 * portable threads and locks, which need no GIL, and never run Python. */
#include <Python.h>

#include "platform.h"
#include "step.h"
#include "threads.h"

enum { MOST_THREADS = 1024 };
enum { WATCHING, ASLEEP, CALLED };

/* Long enough to span the Python between two calls of a loop, and too short to drain a battery. */
static const double WATCHING_SECONDS = 2e-4;

typedef struct {
    _Alignas(RW_LINE) int64_t state;
    PyThread_type_lock bell; /* Held, but for the moment when it wakes the worker. */
} worker;

static worker workers[MOST_THREADS]; /* The first stands for the caller. */
static int hired = 1;
static struct {
    rw_turn *turn;
    void *job;
    int size;
} team;

int rw_most_threads(void) {
    static int64_t known;
    if (!rw_load_acquire(&known)) {
        const char *setting = getenv("OMP_NUM_THREADS");
        const int count = setting && atoi(setting) > 0 ? atoi(setting) : rw_processors();
        rw_store_release(&known, count < MOST_THREADS ? count : MOST_THREADS);
    }
    return (int)rw_load_acquire(&known);
}

int rw_usable_processors(void) { return rw_processors(); }

static void serve(void *own) {
    worker *w = own;
    for (;;) {
        const double until = rw_seconds() + WATCHING_SECONDS;
        while (rw_load_acquire(&w->state) != CALLED) {
            if (rw_seconds() < until) rw_yield();
            else if (rw_replace(&w->state, WATCHING, ASLEEP)) PyThread_acquire_lock(w->bell, WAIT_LOCK);
        }
        team.turn(team.job, (int)(w - workers), team.size);
        rw_store_release(&w->state, WATCHING);
    }
}

static int hire(worker *w) {
    if (!w->bell) {
        if (!(w->bell = PyThread_allocate_lock())) return 0;
        PyThread_acquire_lock(w->bell, NOWAIT_LOCK);
    }
    return PyThread_start_new_thread(serve, w) != PYTHREAD_INVALID_THREAD_ID;
}

int rw_ready_threads(int count) {
    while (hired < count && hired < MOST_THREADS && hire(&workers[hired])) hired++;
    return count < hired ? count : hired;
}

void rw_run_team(int count, rw_turn *turn, void *job) {
    team.turn = turn, team.job = job, team.size = count;
    for (worker *w = workers + 1; w < workers + count; w++)
        if (rw_exchange(&w->state, CALLED) == ASLEEP) PyThread_release_lock(w->bell);
    turn(job, 0, count);
    for (worker *w = workers + 1; w < workers + count; w++)
        while (rw_load_acquire(&w->state) == CALLED) rw_yield();
}
