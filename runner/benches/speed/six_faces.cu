// The least that wraps the six faces of a periodic n x n x n field of doubles: one kernel, queued on a
// stream or replayed from a graph. It prints a line of JSON for each way and size.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int THREADS = 256, WARMUP = 3, SAMPLES = 15;

// Adjacent threads serve the two ends of the axis `blockIdx.y`, so that their accesses to x faces merge.
__global__ void wrap(double *first, int n) {
    const long row = n + 2, plane = row * row;
    const unsigned index = (blockIdx.x * THREADS + threadIdx.x) / 2, is_high = threadIdx.x % 2, axis = blockIdx.y;
    const long across = axis == 0 ? 1 : axis == 1 ? row : plane;
    double *low = first + index % n * (axis == 0 ? row : 1) + index / n * (axis == 2 ? row : plane);
    low[is_high ? -across : n * across] = low[is_high ? (n - 1) * across : 0];
}

void check(cudaError_t status) {
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

// The median microseconds of one exchange.
double measure(int n, bool is_graph, cudaStream_t stream) {
    const size_t row = n + 2, length = n < 1024 ? 256 : 32;
    double *array;
    check(cudaMalloc(&array, row * row * row * sizeof(double)));
    check(cudaMemsetAsync(array, 1, row * row * row * sizeof(double), stream));
    const auto queue = [&] {
        for (size_t count = 0; count < length; ++count)
            wrap<<<dim3(2 * n * n / THREADS, 3), THREADS, 0, stream>>>(array + 1 + row + row * row, n);
    };
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph, 0));

    std::vector<double> times;
    for (int sample = 0; sample < WARMUP + SAMPLES; ++sample) {
        const auto start = std::chrono::steady_clock::now();
        is_graph ? check(cudaGraphLaunch(executable, stream)) : queue();
        check(cudaStreamSynchronize(stream));
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        if (sample >= WARMUP) times.push_back(time.count() / length);
    }
    check(cudaGetLastError()), check(cudaFree(array));
    std::sort(times.begin(), times.end());
    return times[SAMPLES / 2];
}

int main() {
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (bool is_graph : {false, true})
        for (int n : {64, 256, 1024})
            printf("{\"backend\": \"cuda\", \"ranks\": 1, \"enqueue\": \"%s\", \"size\": %d, \"time_us\": %.3f}\n",
                   is_graph ? "graph" : "stream", n, measure(n, is_graph, stream));
}
