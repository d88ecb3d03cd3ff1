// Prints the class of each 28x28 image of raw bytes on stdin, running each on two threads.
#include "fashion.h"
#include "ingot_thread_pool.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

namespace {

class Classifier {
public:
  using Pixels = std::array<unsigned char, FASHION_INPUT0_COUNT>;

  explicit Classifier(int threads) { ingot_pool_start(&pool, threads); }
  ~Classifier() { ingot_pool_stop(&pool); }
  Classifier(const Classifier &) = delete;
  Classifier &operator=(const Classifier &) = delete;

  /// The best class, or -1 if the run failed.
  long classify(const Pixels &pixels) {
    std::array<float, FASHION_INPUT0_COUNT> image;
    std::array<float, FASHION_OUTPUT0_COUNT> scores;
    std::transform(pixels.begin(), pixels.end(), image.begin(), [](int p) { return p / 255.0F; });
    if (fashion_run_parallel(image.data(), scores.data(), workspace, ingot_pool_for, &pool) != 0)
      return -1;
    return std::max_element(scores.begin(), scores.end()) - scores.begin();
  }

private:
  alignas(FASHION_WORKSPACE_ALIGN) unsigned char workspace[FASHION_WORKSPACE_SIZE];
  ingot_pool pool;
};

} // namespace

int main() {
  auto classifier = std::make_unique<Classifier>(2);
  for (Classifier::Pixels pixels; std::fread(pixels.data(), pixels.size(), 1, stdin) == 1;)
    std::printf("%ld\n", classifier->classify(pixels));
}
