// The kernel of `method: shmem`, compiled at run time by NVRTC and linked with NVSHMEM's archive.
// Its structs are mirrored in puts.rs. It waits for no other process: NVSHMEM's barriers do.

// NVRTC cannot compile nvshmem.h, which declares the host's functions too.
#if __has_include(<non_abi/nvshmem_build_options.h>)
#include <non_abi/nvshmem_build_options.h>
#endif
#include <device/nvshmem_defines.h>
#include <device/nvshmemx_defines.h>

typedef unsigned int u32;
typedef unsigned long long u64;

#define THREADS 256
#define MAX_FACES 26

// A strided box: the address of its first cell, and its row, plane and array strides in cells.
struct Box {
    u64 address, row, plane, array;
};

// `to` is the local address of the place at which `peer` gets the face. If `outbox` is 0, a tile is
// a part of one row, and goes straight there. Otherwise a tile spans rows: it is gathered in
// `outbox`, and `to` has no gaps. The thread blocks of a face end just before `end_block`.
struct Face {
    Box from, to;
    u64 outbox;
    u32 nx, ny, nz, volume, tile, end_block;
    int peer;
};

struct Faces {
    Face faces[MAX_FACES];
};

// Rows are numbered through all planes and arrays.
template <typename T>
__device__ __forceinline__ T* row_start(const Face& face, const Box& box, u32 row) {
    const u32 plane = row / face.ny, array = plane / face.nz;
    return (T*)box.address + (row - plane * face.ny) * box.row + (plane - array * face.nz) * box.plane + array * box.array;
}

// Each thread block puts one tile.
template <typename T>
__device__ __forceinline__ void put(const Faces& job) {
    u32 index = 0, first_block = 0;
    while (blockIdx.x >= job.faces[index].end_block) first_block = job.faces[index++].end_block;
    const Face& face = job.faces[index];
    const u32 block = blockIdx.x - first_block;

    T *from, *to;
    u32 cells;
    if (face.outbox) {
        const u32 first = block * face.tile;
        from = (T*)face.outbox + first;
        to = (T*)face.to.address + first;
        cells = min(face.tile, face.volume - first);
#pragma unroll 4
        for (u32 n = threadIdx.x; n < cells; n += THREADS) {
            const u32 row = (first + n) / face.nx;
            from[n] = row_start<T>(face, face.from, row)[first + n - row * face.nx];
        }
        // A network card may read the tile as soon as one thread has posted the put.
        __threadfence();
        __syncthreads();
    } else {
        const u32 row_tiles = (face.nx + face.tile - 1) / face.tile, row = block / row_tiles;
        const u32 x = (block - row * row_tiles) * face.tile;
        from = row_start<T>(face, face.from, row) + x;
        to = row_start<T>(face, face.to, row) + x;
        cells = min(face.tile, face.nx - x);
    }
    nvshmemx_putmem_nbi_block(to, from, cells * sizeof(T), face.peer);
}

extern "C" __global__ void __launch_bounds__(THREADS) put_4(const __grid_constant__ Faces job) { put<u32>(job); }
extern "C" __global__ void __launch_bounds__(THREADS) put_8(const __grid_constant__ Faces job) { put<u64>(job); }
