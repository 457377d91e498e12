/* What the profiler needs to know of a communicator. It is kept as an attribute, so MPI frees it with
 * the communicator, and a handle that is used again is never mistaken for its former owner. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* A table of all members would make the ranks' memory together grow with their square. */
enum { REMEMBERED_PEERS = 64 };

struct communicator {
    int rank, size, stride;
    bool is_inter, has_world_order;
    /* The group that a message's destination is a rank of. */
    MPI_Group peers;
    /* A rank of that group plus one, and in the low half its rank in MPI_COMM_WORLD. */
    _Atomic unsigned long long remembered[REMEMBERED_PEERS];
    /* The destinations of a neighbourhood collective, which may be MPI_PROC_NULL. */
    int neighbor_count, *neighbors;
};

void start_communicators(void);
struct communicator *communicator(MPI_Comm comm);
/* It is negative for a process of another MPI_COMM_WORLD. */
int world_rank(struct communicator *own, int peer);

#pragma GCC visibility pop
