/* The counters of one rank. All tables have a fixed size, so memory grows neither with the length of
 * the run nor with the number of ranks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#pragma GCC visibility push(hidden)

enum traffic { NO_TRAFFIC, MESSAGES, COLLECTIVE, ONE_SIDED, BETWEEN_GROUPS };

struct message {
    /* The receiver's rank in MPI_COMM_WORLD. */
    int peer;
    uint64_t bytes;
};

struct call {
    const char *function;
    uint64_t ns;
    enum traffic traffic;
    /* The communicator's size, or 0 if the call has none. */
    int ranks;
    /* The mean distance in MPI_COMM_WORLD from one of its members to the next. */
    int stride;
    uint64_t bytes;
    /* A receive or a wait has no size of its own, so it is listed under that of the latest traffic. */
    bool takes_latest_size;
    /* Whether it waited for other ranks. That ends the exchange which the sends before it form. */
    bool has_waited;
    int message_count;
    /* One message is in `only`, and several are in `messages`, which is on the heap. */
    struct message only, *messages;
};

/* These may be called from any thread. */
void count_traffic(const struct call *call);
void count_call(const struct call *call);

/* Writes one JSON object, which analysis/src/capture/profile.rs reads. */
void write_counters(FILE *file, int rank, int ranks, uint64_t elapsed_ns);

#pragma GCC visibility pop
