/* Times one collective of `tune-collectives` as a plain program would: on buffers from malloc that it
 * rewrites before each call and reads after it. For each size it prints the median of the slowest
 * rank's times. Its sizes are each power of two, and 1.25 and 1.5 times that. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS = 31, WARM_UP = 6 };
enum { ALLREDUCE, BCAST, REDUCE, REDUCE_SCATTER_BLOCK, ALLGATHER, ALLTOALL, GATHER, SCATTER };
static const char *const NAMES[] = {"allreduce", "bcast", "reduce", "reduce_scatter_block", "allgather",
                                    "alltoall", "gather", "scatter"};
static int rank, ranks;
static volatile double checksum;

static void call(int op, double *out, double *in, int count) {
    const MPI_Comm all = MPI_COMM_WORLD;
    const MPI_Datatype type = MPI_DOUBLE;
    switch (op) {
    case ALLREDUCE: MPI_Allreduce(out, in, count, type, MPI_SUM, all); break;
    case BCAST: MPI_Bcast(rank == 0 ? out : in, count, type, 0, all); break;
    case REDUCE: MPI_Reduce(out, in, count, type, MPI_SUM, 0, all); break;
    case REDUCE_SCATTER_BLOCK: MPI_Reduce_scatter_block(out, in, (count + ranks - 1) / ranks, type, MPI_SUM, all); break;
    case ALLGATHER: MPI_Allgather(out, count, type, in, count, type, all); break;
    case ALLTOALL: MPI_Alltoall(out, count, type, in, count, type, all); break;
    case GATHER: MPI_Gather(out, count, type, in, count, type, 0, all); break;
    default: MPI_Scatter(out, count, type, in, count, type, 0, all);
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(int op, double *out, double *in, int count) {
    const int is_root = rank == 0;
    const int sent = op == ALLTOALL || (op == SCATTER && is_root) ? count * ranks : op == SCATTER || (op == BCAST && !is_root) ? 0 : count;
    const int gets_all = op == ALLGATHER || op == ALLTOALL || (op == GATHER && is_root);
    const int received = gets_all ? count * ranks : op == REDUCE_SCATTER_BLOCK ? count / ranks : (op == GATHER || op == REDUCE) && !is_root ? 0 : count;
    double times[CALLS];
    for (int index = -WARM_UP; index < CALLS; ++index) {
        for (int i = 0; i < sent; ++i) out[i] = index + i;
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        call(op, out, in, count);
        double time = MPI_Wtime() - start, sum = 0;
        MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        for (int i = 0; i < received; i += 8) sum += in[i];
        checksum = sum;
        if (index >= 0) times[index] = time;
    }
    qsort(times, CALLS, sizeof *times, ascending);
    if (is_root) printf("%s %d %f\n", NAMES[op], 8 * count, times[CALLS / 2] * 1e6);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const size_t bytes = (4 << 20) + (size_t)ranks * (256 << 10);
    double *out = calloc(bytes, 1), *in = calloc(bytes, 1);
    int op = 0;
    while (op < SCATTER && strcmp(NAMES[op], argv[1]) != 0) ++op;
    /* The first messages pay for the pages of the library's own buffers. */
    for (int index = 0; index < 500; ++index) call(op, out, in, 16 << index % 6);
    for (int power = 1; power <= 1 << (op < ALLGATHER ? 18 : 14); power *= 2)
        for (int quarters = 4; quarters <= (power < 2 ? 4 : 6); quarters += power < 4 ? 2 : 1)
            measure(op, out, in, power * quarters / 4);
    return MPI_Finalize();
}
