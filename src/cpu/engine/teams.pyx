"""Threads: how many a call gets, and what each of them does."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .blocks cimport (
    enter_block, finish_block, move_row_values, poll_signals, run_block, run_columns, run_per_row, scratch_of,
    start_worker, take_tables
)
from .crews cimport Crew, claim, counters_of, crew_from
from .platform cimport (
    rw_enter_ieee, rw_fetch_add, rw_float_state, rw_leave_ieee, rw_load_acquire, rw_load_seconds, rw_move_off, rw_pause,
    rw_processor, rw_replace, rw_seconds, rw_store_release, rw_store_seconds, rw_try_lock, rw_unlock, rw_yield
)
from .tables cimport Counters, Field, Header, Phase, Tables, Worker, has_any
from .threads cimport (
    RW_HAS_PRANGE, rw_most_threads, rw_ready_threads, rw_run_team, rw_team_size, rw_usable_processors
)
from .trees cimport entry, fill_identity, finish_rows, is_settled, push_subtree


cdef extern from "platform.h":
    bint rw_thread_is_serial


cdef struct TeamTuning:
    # `rowwise.cpu.tuning` gives their values and their reasons.
    int spins_before_yielding
    double brief_seconds, time_slice_seconds, retreat, retreat_share, longest_retreat_seconds
    double pause_seconds, quickest_waking_seconds, slowest_waking_seconds


cdef bint obeys_openmp_alone = False, threads_forbidden = False
cdef int processor_quota = 0, chosen_threads = 0, openmp_threads_when_chosen = 0
cdef TeamTuning tuning
cdef double last_call_ended = 0
cdef int64_t team_lock = 0  # Its holder alone may lead a team, and write what follows.
cdef double seconds_saved, shortest_to_wake  # Both are learned as calls go by.
cdef double retreats_until = 0
cdef int threads_in_retreat = 1
cdef Py_ssize_t teams_started = 0
cdef int last_team_size = 0


def configure_threads(bint obeys_openmp, int quota, team_tuning):
    global obeys_openmp_alone, processor_quota, tuning, seconds_saved, shortest_to_wake
    obeys_openmp_alone, processor_quota, tuning = obeys_openmp, quota, team_tuning._asdict()
    seconds_saved, shortest_to_wake = tuning.time_slice_seconds, tuning.quickest_waking_seconds


def forbid_threads():
    global threads_forbidden
    threads_forbidden = True


def choose_threads(int count):
    global chosen_threads, openmp_threads_when_chosen
    chosen_threads, openmp_threads_when_chosen = count, rw_most_threads()


def set_thread_serial(bint serial):
    global rw_thread_is_serial
    was, rw_thread_is_serial = rw_thread_is_serial, serial
    return was


def force_teams(bint forced):
    """Every call takes all the threads on offer, and each of them does some of its work."""
    global forcing_teams
    forcing_teams = forced


def teams_are_forced():
    return forcing_teams


def team_record():
    """How many teams have run, and how many threads the last was granted."""
    return teams_started, last_team_size


cpdef int offered_threads() noexcept:
    # OpenMP's maximum is read on every call, because that is what threadpoolctl sets.
    cdef int threads = rw_most_threads()
    if threads_forbidden or rw_thread_is_serial:
        return 1
    if chosen_threads:
        return chosen_threads if threads >= openmp_threads_when_chosen else min(chosen_threads, threads)
    if obeys_openmp_alone:
        return threads
    return min(threads, rw_usable_processors(), processor_quota or threads)


cdef void wait_until(Worker *w, int64_t *counter, int64_t count, bint gives_up) noexcept nogil:
    cdef int spins = 0
    while rw_load_acquire(counter) < count and not (gives_up and rw_load_acquire(&w.job.stopped)):
        if spins < tuning.spins_before_yielding:
            spins += 1
            rw_pause()
        else:
            # The thread that is awaited may need this very processor.
            rw_yield()
            if w.hears_signals:
                poll_signals(w)


cdef void share_blocks(Worker *w, int thread) noexcept nogil:
    cdef const Header *header = &w.tables.header
    cdef Py_ssize_t size = header.claim_blocks if w.job.threads > 1 else header.block_count, block
    cdef Py_ssize_t each = (header.block_count - 1) // (size * w.job.threads) + 1
    cdef Crew crew = crew_from(w.job, 0, w.job.threads, thread, forcing_teams)
    cdef Py_ssize_t claimed = claim(w.job, &crew, each, 0)
    while claimed >= 0:
        for block in range(claimed * size, min((claimed + 1) * size, header.block_count)):
            if not run_block(w, block):
                return
        claimed = claim(w.job, &crew, each, 0)


cdef void move_partial(Worker *w, const Phase *phase, Py_ssize_t chunk, bint saving) noexcept nogil:
    """Copies between a chunk's state and the entry above the stack."""
    cdef const Field *field
    cdef char *partial
    for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
        partial = w.crew_scratch + field.partials + chunk * w.views[field.stack].stride
        if saving:
            memcpy(partial, entry(w, field, w.depth), w.width * field.lane_bytes)
        else:
            memcpy(entry(w, field, w.depth), partial, w.width * field.lane_bytes)


cdef bint run_chunk(
    Worker *w, Counters *counters, const Phase *phase, Py_ssize_t block, Py_ssize_t chunk, int64_t leg
) noexcept nogil:
    cdef Py_ssize_t size = w.tables.header.chunk_columns
    cdef const Field *field
    if rw_load_acquire(&counters.settled_legs) > leg:
        for field in w.tables.fields[phase.fields.first:phase.fields.stop]:
            fill_identity(field, entry(w, field, 0), w.width)
    elif not run_columns(w, phase, block, chunk * size, min((chunk + 1) * size, phase.length)):
        return False
    elif phase.ends_anywhere and is_settled(w, phase):
        rw_store_release(&counters.settled_legs, leg + 1)
    move_partial(w, phase, chunk, True)
    return True


cdef void open_leg(Worker *w, Py_ssize_t block, Py_ssize_t phase) noexcept nogil:
    """Computes the per-row values that a phase of a block reads."""
    enter_block(w, block)
    if phase == 0:
        move_row_values(w, w.tables.header.row_loads, False)
    run_per_row(w, w.tables.phases[phase].prologue)


cdef void close_leg(Worker *w, const Phase *phase) noexcept nogil:
    cdef Py_ssize_t size = w.tables.header.chunk_columns, chunk
    if has_any(phase.fields):
        for chunk in range((phase.length + size - 1) // size):
            move_partial(w, phase, chunk, False)
            push_subtree(w, phase, (chunk + 1) * size >= phase.length)
        finish_rows(w, phase)
    if phase == &w.tables.phases[w.tables.phase_count - 1]:
        finish_block(w)


cdef void share_columns(Worker *w, Crew *crew, Py_ssize_t block, Py_ssize_t block_step) noexcept nogil:
    """Each phase of each of the crew's blocks is a leg. Whoever ends a leg opens the next."""
    cdef Job *job = w.job
    cdef const Tables *tables = w.tables
    cdef Counters *counters = crew.counters
    cdef Py_ssize_t size = tables.header.chunk_columns, each = (tables.header.chunk_count - 1) // crew.size + 1
    cdef Py_ssize_t chunk, number
    cdef const Phase *phase
    cdef int64_t leg = 0
    cdef bint opens = rw_replace(&counters.has_begun, False, True)
    while block < tables.header.block_count:
        for number in range(tables.phase_count):
            if opens:
                open_leg(w, block, number)
                rw_store_release(&counters.open_legs, leg + 1)
            wait_until(w, &counters.open_legs, leg + 1, True)
            phase, opens = &tables.phases[number], False
            enter_block(w, block)
            while not rw_load_acquire(&job.stopped):
                chunk = claim(job, crew, each, leg)
                if chunk < 0:
                    break
                if chunk * size < phase.length and not run_chunk(w, counters, phase, block, chunk, leg):
                    return
                opens = rw_fetch_add(&counters.finished_claims, 1) + 1 == (leg + 1) * each * crew.size
                if opens:
                    close_leg(w, phase)
            if rw_load_acquire(&job.stopped):
                return
            leg += 1
        block += block_step


cdef void work_in_crews(Worker *w, Job *job, int thread) noexcept nogil:
    """The split tier. After its own crew's blocks, a thread takes on those of any crew that has not begun."""
    cdef int size = min(job.tables.header.crew_threads, job.threads), crews = job.threads // size, turn, number
    cdef Crew crew
    for turn in range(crews):
        number = (thread // size + turn) % crews
        crew = crew_from(job, number * size, size, thread, forcing_teams)
        if not turn or not rw_load_acquire(&crew.counters.has_begun):
            take_tables(w, job.tables, job.arrays, scratch_of(job, thread), scratch_of(job, crew.first))
            share_columns(w, &crew, number, crews)


cdef void work(Job *job, int thread, int team, bint hears_signals) noexcept nogil:
    cdef rw_float_state found = rw_enter_ieee()
    cdef Worker w
    start_worker(&w, job, hears_signals)
    if not job.tables:
        job.own_work(&w, thread)
    elif job.tables.header.chunk_columns:
        work_in_crews(&w, job, thread)
    else:
        take_tables(&w, job.tables, job.arrays, scratch_of(job, thread), scratch_of(job, thread))
        share_blocks(&w, thread)
    if job.tables and job.tables.header.bypasses:
        w.isa.fence()
    rw_leave_ieee(found)
    if team > 1 and rw_fetch_add(&job.departed, 1) >= 0 and thread == 0:
        # OpenMP's own barrier spins without yielding, for milliseconds if a worker waits for this processor.
        job.caller_done_at = rw_seconds()
        wait_until(&w, &job.departed, team, False)


cdef void join_team(void *job, int thread, int team) noexcept nogil:
    global last_team_size
    counters_of(<Job *>job, thread).team = team
    if thread:
        rw_move_off((<Job *>job).caller_processor)
    else:
        last_team_size = team
    work(<Job *>job, thread, team, thread == 0)


cdef void run_team(Job *job, double expected_seconds) noexcept:
    global teams_started, retreats_until, threads_in_retreat, seconds_saved, shortest_to_wake
    cdef double started = rw_seconds(), ended
    cdef int ready = rw_ready_threads(job.threads), thread
    teams_started += 1
    job.caller_processor, job.caller_done_at = rw_processor(), started
    with nogil:
        if RW_HAS_PRANGE:
            for thread in prange(ready, num_threads=ready, schedule="static", chunksize=1):
                # Where OpenMP grants fewer threads than were asked for, each has several turns, and needs only one.
                if thread == threadid():
                    join_team(job, thread, rw_team_size())
        else:
            rw_run_team(ready, join_team, job)
        ended = rw_seconds()
    cdef double worked = job.caller_done_at - started, waited = ended - job.caller_done_at
    if started - rw_load_seconds(&last_call_ended) > tuning.pause_seconds and waited > worked / 4:
        shortest_to_wake = min(2 * max(shortest_to_wake, expected_seconds), tuning.slowest_waking_seconds)
    if waited < max(worked, tuning.time_slice_seconds / 10):
        seconds_saved = min(seconds_saved + worked / 2, 3 * tuning.time_slice_seconds)
    elif waited < seconds_saved:
        seconds_saved -= waited
    else:
        seconds_saved, retreats_until = 0, ended + min(tuning.retreat * waited, tuning.longest_retreat_seconds)
        threads_in_retreat = <int>(job.threads * tuning.retreat_share)


cdef int threads_that_pay(int wanted, double expected_seconds) noexcept:
    global shortest_to_wake
    cdef double now = rw_seconds()
    if forcing_teams:
        return wanted
    if expected_seconds < shortest_to_wake and now - rw_load_seconds(&last_call_ended) > tuning.pause_seconds:
        shortest_to_wake = max(0.99 * shortest_to_wake, tuning.quickest_waking_seconds)
        return 1
    if expected_seconds > tuning.time_slice_seconds or now > retreats_until:
        return wanted
    return min(wanted, threads_in_retreat)


cdef void run_job(Job *job, double expected_seconds) noexcept:
    cdef int thread
    for thread in range(job.threads):
        memset(counters_of(job, thread), 0, sizeof(Counters))
    if expected_seconds < tuning.brief_seconds and not forcing_teams:
        job.threads = 1
        work(job, 0, 1, False)
        return
    # A second team, for another Python thread's call, would only fight the first for processors.
    if job.threads > 1 and rw_try_lock(&team_lock):
        job.threads = threads_that_pay(job.threads, expected_seconds)
        if job.threads > 1:
            run_team(job, expected_seconds)
        rw_unlock(&team_lock)
    else:
        job.threads = 1
    if job.threads == 1:
        with nogil:
            work(job, 0, 1, True)
    rw_store_seconds(&last_call_ended, rw_seconds())
