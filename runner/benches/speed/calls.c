/* Prints the time of one MPI call among the three with which LAMMPS exchanges. A rank sends to itself,
 * so that no waiting hides what a profiler adds. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    enum { EXCHANGES = 500000 };
    double out = 0, in;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    double start = MPI_Wtime();
    for (int i = 0; i < EXCHANGES; i++) {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    printf("call: %f ns\n", (MPI_Wtime() - start) * 1e9 / (3 * EXCHANGES));
    return MPI_Finalize();
}
