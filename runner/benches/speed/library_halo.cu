// The least that exchanges the x or z faces of a periodic n x n x n field of doubles with NCCL, or
// with -DSHMEM with NVSHMEM: the library calls of halobench's methods, and kernels for just this shape.
// It prints a line of JSON for each axis and size.
#include <mpi.h>
#ifdef SHMEM
#include <nvshmem.h>
#include <nvshmemx.h>
#else
#include <nccl.h>
#endif

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int THREADS = 256, TILE = 1024, WARMUP = 20, ITERATIONS = 200;

// A field as layers along the exchanged axis. Layers 0 and `layers + 1` are the ghosts.
struct Field {
    double *first;
    size_t across, along[2];
    int n, layers;
    __device__ double *cell(int layer, int index) const {
        return first + layer * across + index % n * along[0] + index / n * along[1];
    }
};

__global__ void pack(Field field, double *faces) {
    const int index = blockIdx.x * THREADS + threadIdx.x, count = field.n * field.n;
    const double low = *field.cell(1, index), high = *field.cell(field.layers, index);
    faces[index] = low, faces[count + index] = high;
}

__global__ void unpack(Field field, const double *faces) {
    const int index = blockIdx.x * THREADS + threadIdx.x, count = field.n * field.n;
    const double from_above = faces[index], from_below = faces[count + index];
    *field.cell(field.layers + 1, index) = from_above, *field.cell(0, index) = from_below;
}

#ifdef SHMEM
__global__ void put_rows(Field field, int below, int above) {
    const int high = blockIdx.y, first = blockIdx.x * field.n;
    double *from = field.cell(high ? field.layers : 1, first), *to = field.cell(high ? 0 : field.layers + 1, first);
    nvshmemx_putmem_nbi_block(to, from, field.n * sizeof(double), high ? above : below);
}

__global__ void put_tiles(Field field, double *outbox, double *inbox, int below, int above) {
    const int high = blockIdx.y, first = blockIdx.x * TILE, place = high * field.n * field.n + first;
    for (int n = threadIdx.x; n < TILE; n += THREADS) outbox[place + n] = *field.cell(high ? field.layers : 1, first + n);
    __threadfence();
    __syncthreads();
    nvshmemx_putmem_nbi_block(inbox + place, outbox + place, TILE * sizeof(double), high ? above : below);
}
#endif

int rank, ranks;
cudaStream_t stream;

#ifdef SHMEM
void start_library() {
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    if (rank == 0) nvshmemx_get_uniqueid(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    nvshmemx_set_attr_uniqueid_args(rank, ranks, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}
void end_library() { nvshmem_finalize(); }
double *allocate(size_t cells) { return (double *)nvshmem_malloc(cells * sizeof(double)); }
void release(double *start) { nvshmem_free(start); }
#else
ncclComm_t comm;
void start_library() {
    ncclUniqueId id;
    if (rank == 0) ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (ncclCommInitRank(&comm, ranks, id, rank) != ncclSuccess) exit(1);
}
void end_library() { ncclCommDestroy(comm); }
double *allocate(size_t cells) {
    double *start;
    return cudaMalloc(&start, cells * sizeof(double)), start;
}
void release(double *start) { cudaFree(start); }
#endif

// The median, over the iterations, of the slowest rank's seconds.
double measure(int n, bool is_x) {
    const int count = n * n, layers = n / ranks, below = (rank + ranks - 1) % ranks, above = (rank + 1) % ranks;
    const size_t row = (is_x ? layers : n) + 2, plane = row * (n + 2);
    double *array = allocate(size_t(layers + 2) * (n + 2) * (n + 2)), *outbox = allocate(2 * count), *inbox = allocate(2 * count);
    const Field field = is_x ? Field{array + row + plane, 1, {row, plane}, n, layers} : Field{array + 1 + row, plane, {1, row}, n, layers};

    std::vector<double> times;
    for (int iteration = 0; iteration < WARMUP + ITERATIONS; ++iteration) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
#ifdef SHMEM
        nvshmemx_barrier_all_on_stream(stream);
        if (is_x) put_tiles<<<dim3(count / TILE, 2), THREADS, 0, stream>>>(field, outbox, inbox, below, above);
        if (!is_x) put_rows<<<dim3(n, 2), THREADS, 0, stream>>>(field, below, above);
        nvshmemx_barrier_all_on_stream(stream);
        if (is_x) unpack<<<count / THREADS, THREADS, 0, stream>>>(field, inbox);
#else
        pack<<<count / THREADS, THREADS, 0, stream>>>(field, outbox);
        ncclGroupStart();
        ncclSend(outbox, count, ncclDouble, below, comm, stream), ncclSend(outbox + count, count, ncclDouble, above, comm, stream);
        ncclRecv(inbox, count, ncclDouble, above, comm, stream), ncclRecv(inbox + count, count, ncclDouble, below, comm, stream);
        if (ncclGroupEnd() != ncclSuccess) exit(1);
        unpack<<<count / THREADS, THREADS, 0, stream>>>(field, inbox);
#endif
        if (cudaStreamSynchronize(stream) != cudaSuccess || cudaGetLastError() != cudaSuccess) exit(1);
        if (iteration >= WARMUP) times.push_back(MPI_Wtime() - start);
    }
    MPI_Allreduce(MPI_IN_PLACE, times.data(), ITERATIONS, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    std::sort(times.begin(), times.end());
    release(inbox), release(outbox), release(array);
    return times[ITERATIONS / 2];
}

int main() {
    int devices;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    cudaGetDeviceCount(&devices), cudaSetDevice(rank % devices);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    start_library();
    for (char axis : {'x', 'z'}) {
        for (int n : {64, 256, 1024}) {
            const double time = measure(n, axis == 'x') * 1e6;
            if (rank == 0) printf("{\"ranks\": %d, \"axis\": \"%c\", \"size\": %d, \"time_us\": %.2f}\n", ranks, axis, n, time);
        }
    }
    end_library();
    return MPI_Finalize();
}
