// Blurs a stream of images, with two mistakes that are common in real programs: the images are
// uploaded from pageable memory, and the transpose writes its output column by column.
//
//   demo [FRAMES]     With a number of frames, it prints nothing.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kWidth = 4096;
constexpr int kHeight = 2048;
constexpr int kPixels = kWidth * kHeight;
constexpr int kBlurs = 6;
constexpr int kDefaultFrames = 1200;  // The probes can take 4 s, after the first second.

// Four pixels a thread, each averaged with its neighbours in the row.
__global__ void blur_rows(const float4* in, float4* out, int width) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  const int x = at * 4 % width;
  const float4 p = in[at];
  const float left = x > 0 ? in[at - 1].w : p.x;
  const float right = x + 4 < width ? in[at + 1].x : p.w;
  out[at] = {(left + 2 * p.x + p.y) * 0.25f, (p.x + 2 * p.y + p.z) * 0.25f,
             (p.y + 2 * p.z + p.w) * 0.25f, (p.z + 2 * p.w + right) * 0.25f};
}

__global__ void transpose(const float* in, float* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  out[x * height + y] = in[y * width + x];
}

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "demo: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

void blur_rows_and_turn(float* image, float* spare, int width, int height) {
  blur_rows<<<kPixels / 4 / 256, 256>>>(reinterpret_cast<float4*>(image),
                                        reinterpret_cast<float4*>(spare), width);
  transpose<<<dim3(width / 32, height / 8), dim3(32, 8)>>>(spare, image, width, height);
  check(cudaGetLastError());
}

float process(const std::vector<float>& frame, float* image, float* spare) {
  const Range whole("frame");
  {
    const Range upload("upload");
    check(cudaMemcpy(image, frame.data(), kPixels * sizeof(float), cudaMemcpyHostToDevice));
  }
  {
    const Range blur("blur");
    for (int i = 0; i < kBlurs; ++i) {
      blur_rows_and_turn(image, spare, kWidth, kHeight);
      blur_rows_and_turn(image, spare, kHeight, kWidth);
    }
  }
  const Range download("download");
  float centre = 0;
  check(cudaMemcpy(&centre, image + (kPixels + kWidth) / 2, sizeof centre, cudaMemcpyDeviceToHost));
  return centre;
}

int main(int argc, char** argv) {
  const int frames = argc > 1 ? std::atoi(argv[1]) : kDefaultFrames;
  std::vector<float> frame(kPixels);
  for (int i = 0; i < kPixels; ++i) frame[i] = static_cast<float>(i % 251);

  float *image, *spare;
  check(cudaMalloc(&image, kPixels * sizeof(float)));
  check(cudaMalloc(&spare, kPixels * sizeof(float)));
  float centre = 0;
  for (int i = 0; i < frames; ++i) centre = process(frame, image, spare);
  if (argc == 1) std::printf("Blurred %d frames; the centre pixel is %.2f.\n", frames, centre);
  check(cudaFree(image));
  check(cudaFree(spare));
}
