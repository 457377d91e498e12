/* A plain ping-pong on buffers from malloc, as an application has them. It prints the mean half
 * round trip of each size as JSON Lines. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void bounce(char *out, char *in, int bytes, int rank, int trips) {
    for (int trip = 0; trip < trips; ++trip) {
        if (rank == 0) MPI_Send(out, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(in, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int bytes = 8; bytes <= 4 << 20; bytes *= 2) {
        char *out = malloc(bytes), *in = malloc(bytes);
        memset(out, 'a', bytes);
        memset(in, 'b', bytes);
        const int trips = bytes <= 8192 ? 10000 : bytes <= 262144 ? 1000 : 100;
        bounce(out, in, bytes, rank, trips / 5);
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        bounce(out, in, bytes, rank, trips);
        const double time_us = (MPI_Wtime() - start) * 1e6 / (2 * trips);
        if (rank == 0) printf("{\"workload\": \"p2p\", \"size\": %d, \"time_us\": %f}\n", bytes, time_us);
        free(out);
        free(in);
    }
    return MPI_Finalize();
}
