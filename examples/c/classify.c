/* Says what kind of clothing a 28x28 binary PGM image shows.
 *
 *     model-compiler -m examples/fashion/fashion.onnx -emit-bundle=out/
 *     cc -Iout examples/c/classify.c out/fashion.o -o classify
 *     ./classify shirt.pgm
 */
#include "fashion.h"

#include <stdio.h>

static const char *const classes[FASHION_OUTPUT0_COUNT] = {
    "T-shirt", "trouser", "pullover", "dress", "coat",
    "sandal",  "shirt",   "sneaker",  "bag",   "ankle boot"};

static _Alignas(FASHION_WORKSPACE_ALIGN) unsigned char workspace[FASHION_WORKSPACE_SIZE];

/* Scales pixels to 0..1, as in training. Returns 0 if the file is not such an image. */
static int readImage(const char *path, float *image) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return 0;
  int header = 0, count = 0;
  if (fscanf(file, "P5 28 28 255%*c%n", &header) == 0 && header > 0)
    for (int pixel; count < FASHION_INPUT0_COUNT && (pixel = fgetc(file)) != EOF; ++count)
      image[count] = (float)pixel / 255;
  fclose(file);
  return count == FASHION_INPUT0_COUNT;
}

int main(int argc, char **argv) {
  float image[FASHION_INPUT0_COUNT], scores[FASHION_OUTPUT0_COUNT];
  if (argc != 2 || !readImage(argv[1], image)) {
    fprintf(stderr, "usage: %s IMAGE, a 28x28 binary PGM\n", argv[0]);
    return 1;
  }
  if (fashion_run(image, scores, workspace) != 0)
    return 1;
  int best = 0;
  for (int i = 1; i < FASHION_OUTPUT0_COUNT; ++i)
    if (scores[i] > scores[best])
      best = i;
  printf("%d %s\n", best, classes[best]);
  return 0;
}
