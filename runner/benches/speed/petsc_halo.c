/* The peer of `make bench PARTS=petsc`: a periodic halo exchange along one axis with PETSc's star forests.
 *
 * Usage: petsc_halo SIZE AXIS HALO
 *
 * It follows the worker's `data: fresh`: the same array from calloc, ghosts read and faces rewritten before
 * each exchange, a barrier, and the median of the slowest rank's times. Ghosts are updated in place.
 *
 * PETSc copies a box by rows only if that is all that a forest has for one rank. So it tries one forest for both
 * sides and a forest for each, and prints the better time. */
#include <petscsf.h>
#include <stdlib.h>

enum { WARMUP = 200, MOST_SAMPLES = 500 };

static int rank, ranks, axis;
static long size, halo, cells[3], padded[3];
static double *field;

typedef enum { FACE, GHOSTS } Layer;

/* The positions of a layer's cells in the array, in the order of memory. */
static PetscInt *positions(Layer layer, int side, long count) {
    long start[3] = {halo, halo, halo}, edges[3] = {cells[0], cells[1], cells[2]}, n = 0;
    start[axis] = layer == FACE ? (side ? cells[axis] : halo) : (side ? halo + cells[axis] : 0);
    edges[axis] = halo;
    PetscInt *list = malloc(count * sizeof *list);
    for (long z = start[2]; z < start[2] + edges[2]; ++z)
        for (long y = start[1]; y < start[1] + edges[1]; ++y)
            for (long x = start[0]; x < start[0] + edges[0]; ++x) list[n++] = x + padded[0] * (y + padded[1] * z);
    return list;
}

static int neighbour(int side) { return (rank + (side ? 1 : ranks - 1)) % ranks; }

static double value(int owner, PetscInt position, int epoch) { return position + 0.5 * owner + 1e9 * epoch; }

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static PetscErrorCode measure(int forest_count, double *median_us) {
    const long count = halo * size * size, each = 2 / forest_count * count;
    PetscInt *faces[2], *ghosts[2];
    for (int side = 0; side < 2; ++side) faces[side] = positions(FACE, side, count), ghosts[side] = positions(GHOSTS, side, count);

    PetscSF forests[2];
    for (int f = 0; f < forest_count; ++f) {
        PetscInt *leaves;
        PetscSFNode *roots;
        PetscCall(PetscMalloc1(each, &leaves));
        PetscCall(PetscMalloc1(each, &roots));
        /* In a forest for both sides their cells alternate, so that x faces take one pass over the array. */
        for (long n = 0; n < each; ++n) {
            const int side = forest_count == 2 ? f : axis == 0 ? n / halo % 2 : n / count;
            const long index = forest_count == 2 ? n : axis == 0 ? n / (2 * halo) * halo + n % halo : n % count;
            leaves[n] = ghosts[side][index];
            roots[n] = (PetscSFNode){neighbour(side), faces[1 - side][index]};
        }
        PetscCall(PetscSFCreate(PETSC_COMM_WORLD, &forests[f]));
        PetscCall(PetscSFSetGraph(forests[f], padded[0] * padded[1] * padded[2], each, leaves, PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER));
        PetscCall(PetscSFSetUp(forests[f]));
    }

    double times[MOST_SAMPLES], spent = 0;
    int samples = 0;
    for (int epoch = 0; samples < 5 || (samples < MOST_SAMPLES && spent < 0.05); ++epoch) {
        for (int side = 0; side < 2; ++side)
            for (long n = 0; n < count; ++n) field[faces[side][n]] = value(rank, faces[side][n], epoch);
        MPI_Barrier(PETSC_COMM_WORLD);
        double time = MPI_Wtime();
        for (int f = 0; f < forest_count; ++f) PetscCall(PetscSFBcastBegin(forests[f], MPI_DOUBLE, field, field, MPI_REPLACE));
        for (int f = 0; f < forest_count; ++f) PetscCall(PetscSFBcastEnd(forests[f], MPI_DOUBLE, field, field, MPI_REPLACE));
        time = MPI_Wtime() - time;
        MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, PETSC_COMM_WORLD);
        if (epoch >= WARMUP) times[samples++] = time, spent += time;
        long wrong = 0;
        for (int side = 0; side < 2; ++side)
            for (long n = 0; n < count; ++n) wrong += field[ghosts[side][n]] != value(neighbour(side), faces[1 - side][n], epoch);
        PetscCheck(wrong == 0, PETSC_COMM_SELF, PETSC_ERR_PLIB, "%ld ghosts are wrong", wrong);
    }
    qsort(times, samples, sizeof *times, by_value);
    *median_us = 1e6 * times[samples / 2];
    for (int f = 0; f < forest_count; ++f) PetscCall(PetscSFDestroy(&forests[f]));
    for (int side = 0; side < 2; ++side) free(faces[side]), free(ghosts[side]);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    size = atol(argv[1]), axis = argv[2][0] - 'x', halo = atol(argv[3]);
    PetscCall(PetscInitializeNoArguments());
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
    PetscCheck(size % ranks == 0, PETSC_COMM_WORLD, PETSC_ERR_ARG_SIZ, "the ranks must divide the size");
    for (int a = 0; a < 3; ++a) cells[a] = a == axis ? size / ranks : size, padded[a] = cells[a] + 2 * halo;
    field = calloc(padded[0] * padded[1] * padded[2], sizeof *field);
    double one, two;
    PetscCall(measure(1, &one));
    PetscCall(measure(2, &two));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "one forest: %g us, two: %g us\nbest: %g us\n", one, two, PetscMin(one, two)));
    return PetscFinalize();
}
