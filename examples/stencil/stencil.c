/* Heat diffusion on a periodic square, split into bands of rows: a small application to run under
 * halobench. It prints its time for one step, its speed, and whether its result is right.
 *
 * Usage: stencil [--cells N] [--steps N] [--exchange sendrecv|nonblocking]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int cells = 256, steps = 200, nonblocking, rows, above, below;

/* Fills the ghost rows 0 and rows + 1. With two ranks both neighbours are the same rank, so the
 * tag tells the directions apart. */
static void exchange(double *field) {
    double *first = field + cells, *last = field + (size_t)rows * cells;
    if (nonblocking) {
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(last + cells, cells, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(field, cells, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(first, cells, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(last, cells, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses);
    } else {
        MPI_Sendrecv(first, cells, MPI_DOUBLE, above, 0, last + cells, cells, MPI_DOUBLE, below, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(last, cells, MPI_DOUBLE, below, 1, field, cells, MPI_DOUBLE, above, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void update(const double *old, double *new) {
    for (size_t row = 1; row <= (size_t)rows; row++) {
        const double *here = old + row * cells;
        for (int x = 0; x < cells; x++) {
            double left = here[x ? x - 1 : cells - 1], right = here[x + 1 < cells ? x + 1 : 0];
            new[row * cells + x] = 0.25 * (left + right + here[x - cells] + here[x + cells]);
        }
    }
}

static double total_heat(const double *field) {
    double sum = 0;
    for (size_t i = 0; i < (size_t)rows * cells; i++) sum += field[cells + i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static int read_arguments(int argc, char **argv) {
    for (int i = 1; i < argc; i += 2) {
        const char *value = i + 1 < argc ? argv[i + 1] : "";
        if (!strcmp(argv[i], "--cells")) cells = atoi(value);
        else if (!strcmp(argv[i], "--steps")) steps = atoi(value);
        else if (!strcmp(argv[i], "--exchange") && !strcmp(value, "sendrecv")) nonblocking = 0;
        else if (!strcmp(argv[i], "--exchange") && !strcmp(value, "nonblocking")) nonblocking = 1;
        else return 0;
    }
    return steps > 0;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!read_arguments(argc, argv) || cells < ranks) {
        if (rank == 0) fprintf(stderr, "usage: stencil [--cells N] [--steps N] [--exchange sendrecv|nonblocking]\n");
        MPI_Finalize();
        return 2;
    }
    rows = cells / ranks + (rank < cells % ranks);
    above = (rank + ranks - 1) % ranks;
    below = (rank + 1) % ranks;
    size_t length = (size_t)(rows + 2) * cells;
    double *old = calloc(length, sizeof *old), *new = calloc(length, sizeof *new);
    if (!old || !new) MPI_Abort(MPI_COMM_WORLD, 1);
    for (size_t i = cells; i < length - cells; i++) old[i] = 1 + rank + i % 7;

    double before = total_heat(old), seconds = 0;
    /* The steps below zero are the warm-up. */
    for (int step = -10; step < steps; step++) {
        if (step == 0) {
            MPI_Barrier(MPI_COMM_WORLD);
            seconds = -MPI_Wtime();
        }
        exchange(old);
        update(old, new);
        double *swap = old;
        old = new;
        new = swap;
    }
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    /* Diffusion on a periodic domain conserves heat, unless a ghost row arrives damaged. */
    double change = total_heat(old) / before - 1;
    if (rank == 0) {
        printf("step: %.3f us\n", seconds / steps * 1e6);
        printf("speed: %.3f GFLOP/s\n", 4e-9 * cells * cells * steps / seconds);
        puts(-1e-9 < change && change < 1e-9 ? "PASSED" : "FAILED");
    }
    free(old);
    free(new);
    MPI_Finalize();
    return 0;
}
