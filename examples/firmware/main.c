/* Classifies one Fashion-MNIST image with the bundle `fashion`. It uses no float, heap or library.
 */
#include "board.h"
#include "fashion.h"

static const char *const classes[] = {"T-shirt", "trouser", "pullover", "dress", "coat",
                                      "sandal",  "shirt",   "sneaker",  "bag",   "ankle boot"};

static const uint8_t pixels[FASHION_INPUT0_COUNT] = {
#include "pixels.inc"
};

static _Alignas(FASHION_WORKSPACE_ALIGN) uint8_t workspace[FASHION_WORKSPACE_SIZE];
static uint8_t input[FASHION_INPUT0_COUNT], scores[FASHION_OUTPUT0_COUNT];

/* The model takes pixel / 255. This converts a pixel to units of the input's scale, in Q16.
 */
static const int32_t pixel_multiplier = (int32_t)(65536 / (255 * FASHION_INPUT0_SCALE) + 0.5f);

static uint8_t quantize(uint8_t pixel) {
  int32_t level = FASHION_INPUT0_ZERO_POINT + ((pixel * pixel_multiplier + 32768) >> 16);
  return level > 255 ? 255 : (uint8_t)level;
}

int main(void) {
  for (int i = 0; i < FASHION_INPUT0_COUNT; ++i)
    input[i] = quantize(pixels[i]);

  uint32_t start = board_ticks();
  if (fashion_run(input, scores, workspace) != 0)
    return 1;
  uint32_t ticks = board_ticks_since(start);

  int best = 0;
  for (int i = 1; i < FASHION_OUTPUT0_COUNT; ++i)
    if (scores[i] > scores[best])
      best = i;
  board_print("class: ");
  board_print(classes[best]);
  board_print("\nclock ticks: ");
  board_print_number(ticks);
  board_print("\n");
  return 0;
}
