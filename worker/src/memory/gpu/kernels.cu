// The kernels of both GPU backends, compiled at run time by NVRTC or hipRTC.
// Each takes one struct by value, mirrored in kernels.rs, and runs on a one-dimensional grid.
// No kernel waits for another process: ranks that share a GPU take turns on it, so a waiting kernel
// would hold up the rank that it waits for.

typedef unsigned int u32;
typedef unsigned long long u64;

#define THREADS 256
#define MAX_CELLS_PER_THREAD 2
#define MAX_PAIRS 13
#define SWEEP_ROWS 8
#define MAX_TILE 32

// A strided box: the address of its first cell, and its row, plane and array strides in cells.
struct Box {
    u64 address, row, plane, array;
};

template <typename T>
__device__ __forceinline__ T* cell(const Box& box, u64 x, u64 y, u64 z) {
    return (T*)box.address + x + y * box.row + z * box.plane;
}

// Divides numbers below 2^31 by a multiplication, since a GPU has no instruction for a division.
struct Divisor {
    u32 value, multiplier, shift;
};

__device__ __forceinline__ u32 quotient(u32 number, const Divisor& divisor) {
    return (u64)number * divisor.multiplier >> divisor.shift;
}

// One move, or two of the same shape if `twins` is 1. Each of the move's arrays has `volume` cells,
// and takes `array_blocks` thread blocks.
struct Pair {
    u32 volume, twins, cells_per_thread;
    Divisor nx, ny, array_blocks;
    Box from[2], to[2];
};

// A pair's thread blocks run from the previous pair's end to just before its own. The ends are kept
// together, so that the search through them misses the constant cache only once.
struct Copies {
    u32 end_blocks[MAX_PAIRS];
    Pair pairs[MAX_PAIRS];
};

template <typename T, u32 CELLS>
__device__ __forceinline__ void copy_block(const Pair& pair, u32 block) {
    // Adjacent threads take the two moves of a pair. The two x faces of a block meet where one row
    // ends and the next begins, so their accesses then merge into one transaction.
    const u32 side = threadIdx.x & pair.twins, lanes = THREADS >> pair.twins;
    const Box from = pair.from[side], to = pair.to[side];
    const u32 array = quotient(block, pair.array_blocks);
    const u32 first = (block - array * pair.array_blocks.value) * (lanes * CELLS) + (threadIdx.x >> pair.twins);
    if (first >= pair.volume) return;

    // All loads come before any store, so that they are in flight together.
    T values[CELLS];
    T* targets[CELLS];
#pragma unroll
    for (u32 k = 0; k < CELLS; ++k) {
        const u32 n = first + k * lanes, row = quotient(n, pair.nx), z = quotient(row, pair.ny);
        const u32 x = n - row * pair.nx.value, y = row - z * pair.ny.value;
        targets[k] = cell<T>(to, x, y, z) + array * to.array;
        if (n < pair.volume) values[k] = cell<T>(from, x, y, z)[array * from.array];
    }
#pragma unroll
    for (u32 k = 0; k < CELLS; ++k)
        if (first + k * lanes < pair.volume) *targets[k] = values[k];
}

template <typename T>
__device__ __forceinline__ void copy(const Copies& copies) {
    u32 index = 0, first_block = 0;
    while (blockIdx.x >= copies.end_blocks[index]) first_block = copies.end_blocks[index++];
    const Pair& pair = copies.pairs[index];
    if (pair.cells_per_thread == 1) copy_block<T, 1>(pair, blockIdx.x - first_block);
    else copy_block<T, MAX_CELLS_PER_THREAD>(pair, blockIdx.x - first_block);
}

// The formula for each cell's value during verification. It mirrors `Pattern` in pattern.rs.
struct Pattern {
    u64 sign, mask, first, row, plane;
};

// If `mismatch` is 0, the kernel fills the box with the pattern. Otherwise it only compares, and
// `mismatch` is the address of a u64 that it lowers to the index of the first cell that differs.
struct Fill {
    Box box;
    Pattern pattern;
    u64 nx, ny, volume, mismatch;
};

template <typename T>
__device__ __forceinline__ void fill(const Fill& job) {
    const Pattern& pattern = job.pattern;
    const u64 step = (u64)gridDim.x * THREADS;
    for (u64 n = (u64)blockIdx.x * THREADS + threadIdx.x; n < job.volume; n += step) {
        const u64 row = n / job.nx, z = row / job.ny, x = n - row * job.nx, y = row - z * job.ny;
        const u64 index = pattern.first + x + y * pattern.row + z * pattern.plane;
        const T value = (T)(pattern.sign | (index & pattern.mask));
        T* here = cell<T>(job.box, x, y, z);
        if (!job.mismatch) {
            *here = value;
        } else if (*here != value) {
            atomicMin((u64*)job.mismatch, n);
            return;
        }
    }
}

// `from` points one cell before and one row below `to`. `tile` is 0 for the untiled kernel.
struct Sweep {
    u64 from, to, stride;
    double wx, wy;
    u32 nx, ny, blocks_across, tile;
};

// A thread walks up a column, so each cell is loaded from memory about once.
template <typename T>
__device__ __forceinline__ void sweep(const Sweep& job) {
    const u32 x = blockIdx.x % job.blocks_across * THREADS + threadIdx.x;
    const u32 first_row = blockIdx.x / job.blocks_across * SWEEP_ROWS;
    if (x >= job.nx) return;
    const T* __restrict__ from = (const T*)job.from + first_row * job.stride + x + 1;
    T* __restrict__ to = (T*)job.to + first_row * job.stride + x;
    const T wx = (T)job.wx, wy = (T)job.wy;
    const u32 rows = job.ny - first_row;

    T column[SWEEP_ROWS + 2], sides[SWEEP_ROWS];
#pragma unroll
    for (u32 k = 0; k < SWEEP_ROWS + 2; ++k) column[k] = k < rows + 2 ? from[k * job.stride] : 0;
#pragma unroll
    for (u32 k = 0; k < SWEEP_ROWS; ++k) {
        const T* centre = from + (k + 1) * job.stride;
        sides[k] = k < rows ? centre[-1] + centre[1] : 0;
    }
#pragma unroll
    for (u32 k = 0; k < SWEEP_ROWS; ++k)
        if (k < rows) to[k * job.stride] = wx * sides[k] + wy * (column[k] + column[k + 2]);
}

// A block stages one square tile and its border in shared memory.
template <typename T>
__device__ __forceinline__ void sweep_tiled(const Sweep& job) {
    __shared__ T staged[MAX_TILE + 2][MAX_TILE + 2];
    const u32 x0 = blockIdx.x % job.blocks_across * job.tile;
    const u32 y0 = blockIdx.x / job.blocks_across * job.tile;
    const u32 nx = job.nx - x0 < job.tile ? job.nx - x0 : job.tile;
    const u32 ny = job.ny - y0 < job.tile ? job.ny - y0 : job.tile;
    const T* from = (const T*)job.from + y0 * job.stride + x0;
    T* to = (T*)job.to + y0 * job.stride + x0;

    for (u32 n = threadIdx.x; n < (nx + 2) * (ny + 2); n += THREADS) {
        const u32 y = n / (nx + 2), x = n - y * (nx + 2);
        staged[y][x] = from[y * job.stride + x];
    }
    __syncthreads();
    for (u32 n = threadIdx.x; n < nx * ny; n += THREADS) {
        const u32 y = n / nx, x = n - y * nx;
        const T sides = staged[y + 1][x] + staged[y + 1][x + 2];
        const T ends = staged[y][x + 1] + staged[y + 2][x + 1];
        to[y * job.stride + x] = (T)job.wx * sides + (T)job.wy * ends;
    }
}

// Each kernel for cells of 4 and of 8 bytes.
#define KERNELS(name, Job, Narrow, Wide) \
    extern "C" __global__ void __launch_bounds__(THREADS) name##_4(const Job job) { name<Narrow>(job); } \
    extern "C" __global__ void __launch_bounds__(THREADS) name##_8(const Job job) { name<Wide>(job); }

KERNELS(copy, Copies, u32, u64)
KERNELS(fill, Fill, u32, u64)
KERNELS(sweep, Sweep, float, double)
KERNELS(sweep_tiled, Sweep, float, double)
