// Every C++ program of the benchmark. Needs CUDA 12.8.
//
//   nvcc -O3 -g -lineinfo -arch=native pairs.cu -o pairs
//   gpuwhy run -- ./pairs pageable_frames slow
//   gpuwhy run --probe all -- ./pairs kernels slow
#include <map>
#include <sstream>

#include "healthy.cuh"
#include "held_out.cuh"
#include "kernels.cuh"
#include "tuning.cuh"

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(Orders&)> programs{
      {"pageable_frames", pageable_frames},
      {"serial_chunks", serial_chunks},
      {"scratch_malloc", scratch_malloc},
      {"tiny_kernels", tiny_kernels},
      {"sync_each_launch", sync_each_launch},
      {"uncached_ptx", uncached_ptx},
      {"decode_inline", decode_inline},
      {"pageable_results", pageable_results},
      {"residual_each_sweep", residual_each_sweep},
      {"staging_malloc", staging_malloc},
      {"small_stages", small_stages},
      {"download_in_turn", download_in_turn},
      {"pipeline", pipeline},
      {"pooled_scratch", pooled_scratch},
      {"long_sweeps", long_sweeps},
  };
  const std::string name = argc > 1 ? argv[1] : "", variant = argc > 2 ? argv[2] : "slow";
  if (name == "kernels") return run_kernels(argc - 1, argv + 1);
  if (programs.count(name) == 0 || (variant != "slow" && variant != "fixed" && variant != "-")) {
    std::cerr << "usage: pairs NAME [slow|fixed|-], where NAME is one of: kernels";
    for (const auto& program : programs) std::cerr << ' ' << program.first;
    std::cerr << '\n';
    return 2;
  }
  std::istringstream once("prepare " + variant + " run " + variant);
  if (variant == "-") {
    std::cout << "started 0" << std::endl;
    if (std::cin.peek() == EOF) return 0;
    // An empty capture window, so that a recorder's first-time costs come before the turn.
    must(cudaFree(nullptr));
    must(cudaProfilerStart());
    must(cudaProfilerStop());
  }
  programs.at(name)(variant == "-" ? std::cin : once);
}
