/* The functions that take counts. profiler.c includes this with `int` for COUNT, and again for MPI 4's
 * forms with large counts, whose names have the SUFFIX `_c`. */

#define WRAP_COUNTED(name, parameters, arguments, describe) WRAP(JOIN(name, SUFFIX), parameters, arguments, describe)
#define WRAP_WITH_REQUEST(name, parameters, arguments, describe) \
    WRAP_COUNTED(name, (LIST parameters, MPI_Request *request), (LIST arguments, request), describe)

#define MESSAGE void *data, COUNT count, MPI_Datatype type, int peer, int tag
#define MESSAGE_NAMES data, count, type, peer, tag
#define SENDS sends(&call, comm, peer, bytes(count, type))
#define SEND(Name, name)                                                                   \
    WRAP_COUNTED(MPI_##Name, (MESSAGE, MPI_Comm comm), (MESSAGE_NAMES, comm), SENDS)       \
    WRAP_WITH_REQUEST(MPI_I##name, (MESSAGE, MPI_Comm comm), (MESSAGE_NAMES, comm), SENDS) \
    WRAP_WITH_REQUEST(MPI_##Name##_init, (MESSAGE, MPI_Comm comm), (MESSAGE_NAMES, comm), SENDS; remember_request(*request, &call))

SEND(Send, send)
SEND(Bsend, bsend)
SEND(Rsend, rsend)
SEND(Ssend, ssend)

WRAP_COUNTED(MPI_Recv, (MESSAGE, MPI_Comm comm, void *status), (MESSAGE_NAMES, comm, status), on(&call, comm); waits(&call, true))
WRAP_WITH_REQUEST(MPI_Irecv, (MESSAGE, MPI_Comm comm), (MESSAGE_NAMES, comm), on(&call, comm))
WRAP_COUNTED(MPI_Mrecv, (void *data, COUNT count, MPI_Datatype type, void *message, void *status), (data, count, type, message, status), waits(&call, true))

#define BOTH_WAYS MESSAGE, void *into, COUNT room, MPI_Datatype into_type, int source, int source_tag, MPI_Comm comm, void *outcome
#define BOTH_WAYS_NAMES MESSAGE_NAMES, into, room, into_type, source, source_tag, comm, outcome
#define REPLACING MESSAGE, int source, int source_tag, MPI_Comm comm, void *outcome
#define REPLACING_NAMES MESSAGE_NAMES, source, source_tag, comm, outcome
WRAP_COUNTED(MPI_Sendrecv, (BOTH_WAYS), (BOTH_WAYS_NAMES), SENDS; call.has_waited = true)
WRAP_COUNTED(MPI_Sendrecv_replace, (REPLACING), (REPLACING_NAMES), SENDS; call.has_waited = true)
#ifdef HAS_MPI_4_REQUESTS
WRAP_COUNTED(MPI_Isendrecv, (BOTH_WAYS), (BOTH_WAYS_NAMES), SENDS)
WRAP_COUNTED(MPI_Isendrecv_replace, (REPLACING), (REPLACING_NAMES), SENDS)
#endif

#ifdef PERSISTENT_PREFIX
#define PERSISTENT_FORM(Name, parameters, arguments, describe)                                                       \
    WRAP_WITH_REQUEST(JOIN(PERSISTENT_PREFIX, Name##_init), (LIST parameters, MPI_Info info), (LIST arguments, info), \
                      describe; remember_request(*request, &call))
#else
#define PERSISTENT_FORM(Name, parameters, arguments, describe)
#endif
#define ALL_FORMS(Name, name, parameters, arguments, describe)                       \
    WRAP_COUNTED(MPI_##Name, parameters, arguments, describe; call.has_waited = true) \
    WRAP_WITH_REQUEST(MPI_I##name, parameters, arguments, describe)                  \
    PERSISTENT_FORM(Name, parameters, arguments, describe)

/* `size` is what that key means for the operation in a suite. It reads only arguments that are significant
 * at this rank, also with MPI_IN_PLACE. */
#define AS_COLLECTIVE(size)                                     \
    struct communicator *own = on(&call, comm);                 \
    call.traffic = own->is_inter ? BETWEEN_GROUPS : COLLECTIVE; \
    if (!own->is_inter) call.bytes = (size)
#define SUM(term) __extension__({ uint64_t sum = 0; for (int i = 0; i < own->size; i++) sum += (term); sum; })
#define MEAN(counts, type) bytes(SUM(counts[i]), type) / own->size
/* A rank's block for itself is never sent, and may be far larger or smaller than the others. */
#define OF_OTHERS(term) SUM(i == own->rank ? 0 : (term))
#define OTHERS (own->size > 1 ? own->size - 1 : 1)
#define MEAN_OF_OTHERS(counts, type) bytes(OF_OTHERS(counts[i]), type) / OTHERS
#define AT_ROOT(size, otherwise) own->rank == root ? size : otherwise

#define OUT void *out, COUNT out_count, MPI_Datatype out_type
#define IN void *in, COUNT in_count, MPI_Datatype in_type
#define OUT_V void *out, COUNT *out_counts, void *out_places, MPI_Datatype out_type
#define IN_V void *in, COUNT *in_counts, void *in_places, MPI_Datatype in_type
#define OUT_W void *out, COUNT *out_counts, void *out_places, MPI_Datatype *out_type
#define IN_W void *in, COUNT *in_counts, void *in_places, MPI_Datatype *in_type
#define OUT_NAMES out, out_count, out_type
#define IN_NAMES in, in_count, in_type
#define OUT_V_NAMES out, out_counts, out_places, out_type
#define IN_V_NAMES in, in_counts, in_places, in_type
#define OUT_BYTES bytes(out_count, out_type)
#define IN_BYTES bytes(in_count, in_type)
#define REDUCTION void *out, void *in, COUNT in_count, MPI_Datatype in_type, MPI_Op op
#define REDUCTION_NAMES out, in, in_count, in_type, op

ALL_FORMS(Bcast, bcast, (IN, int root, MPI_Comm comm), (IN_NAMES, root, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Reduce, reduce, (REDUCTION, int root, MPI_Comm comm), (REDUCTION_NAMES, root, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Allreduce, allreduce, (REDUCTION, MPI_Comm comm), (REDUCTION_NAMES, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Scan, scan, (REDUCTION, MPI_Comm comm), (REDUCTION_NAMES, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Exscan, exscan, (REDUCTION, MPI_Comm comm), (REDUCTION_NAMES, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Reduce_scatter_block, reduce_scatter_block, (REDUCTION, MPI_Comm comm), (REDUCTION_NAMES, comm), AS_COLLECTIVE(own->size * IN_BYTES))
ALL_FORMS(Reduce_scatter, reduce_scatter, (void *out, void *in, COUNT *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
          (out, in, counts, type, op, comm), AS_COLLECTIVE(bytes(SUM(counts[i]), type)))
ALL_FORMS(Gather, gather, (OUT, IN, int root, MPI_Comm comm), (OUT_NAMES, IN_NAMES, root, comm), AS_COLLECTIVE(AT_ROOT(IN_BYTES, OUT_BYTES)))
ALL_FORMS(Gatherv, gatherv, (OUT, IN_V, int root, MPI_Comm comm), (OUT_NAMES, IN_V_NAMES, root, comm),
          AS_COLLECTIVE(AT_ROOT(MEAN_OF_OTHERS(in_counts, in_type), OUT_BYTES)))
ALL_FORMS(Scatter, scatter, (OUT, IN, int root, MPI_Comm comm), (OUT_NAMES, IN_NAMES, root, comm), AS_COLLECTIVE(AT_ROOT(OUT_BYTES, IN_BYTES)))
ALL_FORMS(Scatterv, scatterv, (OUT_V, IN, int root, MPI_Comm comm), (OUT_V_NAMES, IN_NAMES, root, comm),
          AS_COLLECTIVE(AT_ROOT(MEAN_OF_OTHERS(out_counts, out_type), IN_BYTES)))
ALL_FORMS(Allgather, allgather, (OUT, IN, MPI_Comm comm), (OUT_NAMES, IN_NAMES, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Allgatherv, allgatherv, (OUT, IN_V, MPI_Comm comm), (OUT_NAMES, IN_V_NAMES, comm), AS_COLLECTIVE(MEAN(in_counts, in_type)))
ALL_FORMS(Alltoall, alltoall, (OUT, IN, MPI_Comm comm), (OUT_NAMES, IN_NAMES, comm), AS_COLLECTIVE(IN_BYTES))
ALL_FORMS(Alltoallv, alltoallv, (OUT_V, IN_V, MPI_Comm comm), (OUT_V_NAMES, IN_V_NAMES, comm), AS_COLLECTIVE(MEAN_OF_OTHERS(in_counts, in_type)))
ALL_FORMS(Alltoallw, alltoallw, (OUT_W, IN_W, MPI_Comm comm), (OUT_V_NAMES, IN_V_NAMES, comm),
          AS_COLLECTIVE(OF_OTHERS(bytes(in_counts[i], in_type[i])) / OTHERS))

/* A suite's neighbourhood collectives have a topology of their own, so these count as messages to the real neighbours. */
#define AS_MESSAGES(size)                       \
    struct communicator *own = on(&call, comm); \
    for (int i = 0; i < own->neighbor_count; i++) sends_to_neighbor(&call, own, i, size)

ALL_FORMS(Neighbor_allgather, neighbor_allgather, (OUT, IN, MPI_Comm comm), (OUT_NAMES, IN_NAMES, comm), AS_MESSAGES(OUT_BYTES))
ALL_FORMS(Neighbor_allgatherv, neighbor_allgatherv, (OUT, IN_V, MPI_Comm comm), (OUT_NAMES, IN_V_NAMES, comm), AS_MESSAGES(OUT_BYTES))
ALL_FORMS(Neighbor_alltoall, neighbor_alltoall, (OUT, IN, MPI_Comm comm), (OUT_NAMES, IN_NAMES, comm), AS_MESSAGES(OUT_BYTES))
ALL_FORMS(Neighbor_alltoallv, neighbor_alltoallv, (OUT_V, IN_V, MPI_Comm comm), (OUT_V_NAMES, IN_V_NAMES, comm), AS_MESSAGES(bytes(out_counts[i], out_type)))
ALL_FORMS(Neighbor_alltoallw, neighbor_alltoallw, (OUT_W, IN_W, MPI_Comm comm), (OUT_V_NAMES, IN_V_NAMES, comm), AS_MESSAGES(bytes(out_counts[i], out_type[i])))

#define TARGET int target, MPI_Aint place, COUNT count, MPI_Datatype type
#define TARGET_NAMES target, place, count, type
#define ACCESS(Name, name, parameters, arguments)                                                 \
    WRAP_COUNTED(MPI_##Name, parameters, arguments, accesses(&call, target, bytes(count, type))) \
    WRAP_WITH_REQUEST(MPI_R##name, parameters, arguments, accesses(&call, target, bytes(count, type)))

ACCESS(Put, put, (OUT, TARGET, MPI_Win window), (OUT_NAMES, TARGET_NAMES, window))
ACCESS(Get, get, (IN, TARGET, MPI_Win window), (IN_NAMES, TARGET_NAMES, window))
ACCESS(Accumulate, accumulate, (OUT, TARGET, MPI_Op op, MPI_Win window), (OUT_NAMES, TARGET_NAMES, op, window))
ACCESS(Get_accumulate, get_accumulate, (OUT, IN, TARGET, MPI_Op op, MPI_Win window), (OUT_NAMES, IN_NAMES, TARGET_NAMES, op, window))
