/* The library that `halobench capture` preloads. At MPI_Finalize, each rank writes its counters into the
 * folder that HALOBENCH_PROFILE names. It sends no message of its own. */
#define _GNU_SOURCE
#include <limits.h>
#include <mpi.h>

#include "communicators.h"
#include "requests.h"
#include "wrap.h"

/* Open MPI 5 has these functions of MPI 4, although it reports version 3.1. */
#if MPI_VERSION >= 4 || (defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4_REQUESTS
#define PERSISTENT_PREFIX MPI_
#elif defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION == 4
#define PERSISTENT_PREFIX MPIX_
#endif

static uint64_t start_ns;

static int started(int error) {
    MPI_Comm parent;
    if (error != MPI_SUCCESS || is_recording || !getenv("HALOBENCH_PROFILE")) return error;
    /* The ranks of a spawned world have the same numbers as their parents. */
    PMPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) return error;
    start_communicators();
    start_ns = now_ns();
    is_recording = true;
    return error;
}

static void finish(void) {
    if (!is_recording) return;
    is_recording = false;
    uint64_t elapsed_ns = now_ns() - start_ns;
    const struct communicator *world = communicator(MPI_COMM_WORLD);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.json", getenv("HALOBENCH_PROFILE"), world->rank);
    /* A script may run several programs in turn. */
    FILE *file = fopen(path, "a");
    if (file) write_counters(file, world->rank, world->size, elapsed_ns);
    if (!file || fclose(file)) perror(path);
}

DEFINE(MPI_Init, (int *argc, char ***argv), (return started(next(argc, argv));))
DEFINE(MPI_Init_thread, (int *argc, char ***argv, int wanted, int *given), (return started(next(argc, argv, wanted, given));))
DEFINE(MPI_Finalize, (void), (finish(); return next();))
/* Once the request is free, another thread may be given the same handle. */
DEFINE(MPI_Request_free, (MPI_Request *request), (if (request) forget_request(*request); return next(request);))

static uint64_t bytes(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count) PMPI_Type_size_x(type, &size);
    return count * size;
}

static struct communicator *on(struct call *call, MPI_Comm comm) {
    struct communicator *own = communicator(comm);
    call->ranks = own->size;
    call->stride = own->stride;
    return own;
}

static void sends(struct call *call, MPI_Comm comm, int peer, uint64_t size) {
    struct communicator *own = on(call, comm);
    if (peer == MPI_PROC_NULL) return;
    call->traffic = MESSAGES;
    call->bytes = size;
    call->message_count = 1;
    call->only = (struct message){world_rank(own, peer), size};
}

static void sends_to_neighbor(struct call *call, struct communicator *own, int index, uint64_t size) {
    if (own->neighbors[index] == MPI_PROC_NULL) return;
    if (!call->messages) call->messages = malloc(own->neighbor_count * sizeof *call->messages);
    call->traffic = MESSAGES;
    call->bytes += size;
    call->messages[call->message_count++] = (struct message){world_rank(own, own->neighbors[index]), size};
}

static void waits(struct call *call, bool has_waited) {
    call->takes_latest_size = true;
    call->has_waited = has_waited;
}

static void accesses(struct call *call, int target, uint64_t size) {
    if (target == MPI_PROC_NULL) return;
    call->traffic = ONE_SIDED;
    call->bytes = size;
}

#define COUNT int
#define SUFFIX
#include "with_counts.h"
ALL_FORMS(Barrier, barrier, (MPI_Comm comm), (comm), AS_COLLECTIVE(0))
#undef COUNT
#undef SUFFIX

#if MPI_VERSION >= 4
#define COUNT MPI_Count
#define SUFFIX _c
#include "with_counts.h"
#endif

#ifdef HAS_MPI_4_REQUESTS
WRAP(MPI_Psend_init, (void *data, int parts, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request),
     (data, parts, count, type, peer, tag, comm, info, request),
     sends(&call, comm, peer, parts * bytes(count, type)); remember_request(*request, &call))
#endif

WRAP(MPI_Start, (MPI_Request *request), (request), count_start(*request, &call))
WRAP(MPI_Startall, (int count, MPI_Request *requests), (count, requests), for (int i = 0; i < count; i++) count_start(requests[i], &call))

WRAP(MPI_Wait, (void *request, void *status), (request, status), waits(&call, true))
WRAP(MPI_Waitall, (int count, void *requests, void *statuses), (count, requests, statuses), waits(&call, true))
WRAP(MPI_Waitany, (int count, void *requests, int *index, void *status), (count, requests, index, status), waits(&call, true))
WRAP(MPI_Waitsome, (int count, void *requests, int *done, int *indices, void *statuses), (count, requests, done, indices, statuses), waits(&call, true))
WRAP(MPI_Test, (void *request, int *done, void *status), (request, done, status), waits(&call, *done))
WRAP(MPI_Testall, (int count, void *requests, int *done, void *statuses), (count, requests, done, statuses), waits(&call, *done))
WRAP(MPI_Testany, (int count, void *requests, int *index, int *done, void *status), (count, requests, index, done, status), waits(&call, *done))
WRAP(MPI_Testsome, (int count, void *requests, int *done, int *indices, void *statuses), (count, requests, done, indices, statuses), waits(&call, *done > 0))
WRAP(MPI_Probe, (int peer, int tag, MPI_Comm comm, void *status), (peer, tag, comm, status), on(&call, comm); waits(&call, true))
WRAP(MPI_Iprobe, (int peer, int tag, MPI_Comm comm, int *found, void *status), (peer, tag, comm, found, status), on(&call, comm); waits(&call, *found))
WRAP(MPI_Mprobe, (int peer, int tag, MPI_Comm comm, void *message, void *status), (peer, tag, comm, message, status), on(&call, comm); waits(&call, true))
WRAP(MPI_Improbe, (int peer, int tag, MPI_Comm comm, int *found, void *message, void *status), (peer, tag, comm, found, message, status),
     on(&call, comm); waits(&call, *found))

WRAP(MPI_Fetch_and_op, (void *data, void *result, MPI_Datatype type, int target, MPI_Aint place, MPI_Op op, MPI_Win window),
     (data, result, type, target, place, op, window), accesses(&call, target, bytes(1, type)))
WRAP(MPI_Compare_and_swap, (void *data, void *old, void *result, MPI_Datatype type, int target, MPI_Aint place, MPI_Win window),
     (data, old, result, type, target, place, window), accesses(&call, target, bytes(1, type)))
WRAP(MPI_Win_fence, (int mode, MPI_Win window), (mode, window), )
WRAP(MPI_Win_lock, (int kind, int target, int mode, MPI_Win window), (kind, target, mode, window), )
WRAP(MPI_Win_unlock, (int target, MPI_Win window), (target, window), )
WRAP(MPI_Win_lock_all, (int mode, MPI_Win window), (mode, window), )
WRAP(MPI_Win_unlock_all, (MPI_Win window), (window), )
WRAP(MPI_Win_flush, (int target, MPI_Win window), (target, window), )
WRAP(MPI_Win_flush_local, (int target, MPI_Win window), (target, window), )
WRAP(MPI_Win_flush_all, (MPI_Win window), (window), )
WRAP(MPI_Win_flush_local_all, (MPI_Win window), (window), )
WRAP(MPI_Win_start, (MPI_Group group, int mode, MPI_Win window), (group, mode, window), )
WRAP(MPI_Win_complete, (MPI_Win window), (window), )
WRAP(MPI_Win_wait, (MPI_Win window), (window), )

WRAP(MPI_Comm_dup, (MPI_Comm comm, void *made), (comm, made), on(&call, comm))
WRAP(MPI_Comm_create, (MPI_Comm comm, MPI_Group group, void *made), (comm, group, made), on(&call, comm))
WRAP(MPI_Comm_split, (MPI_Comm comm, int color, int key, void *made), (comm, color, key, made), on(&call, comm))
WRAP(MPI_Comm_split_type, (MPI_Comm comm, int kind, int key, MPI_Info info, void *made), (comm, kind, key, info, made), on(&call, comm))
WRAP(MPI_Cart_create, (MPI_Comm comm, int axes, int *sizes, int *periods, int reorder, void *made), (comm, axes, sizes, periods, reorder, made), on(&call, comm))
