/* Runs a float and an int8 bundle of one classifier over the same samples.
 *
 *     compare FLOAT_BYTES INT8_BYTES SAMPLES [LABELS]
 *
 * SAMPLES holds INPUT_SIZE floats per sample, and LABELS one byte. CLASSES counts the outputs.
 */
#include "float_net.h"
#include "int8_net.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
  const char *name;
  int (*run)(const float *input, float *scores, void *workspace);
  size_t workspaceBytes;
  void *workspace;
  double minSeconds;
  int correctCount, agreementCount;
  float scores[CLASSES];
} Bundle;

static double getSeconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int classify(Bundle *bundle, const float *input) {
  float *scores = bundle->scores;
  double start = getSeconds();
  bundle->run(input, scores, bundle->workspace);
  bundle->minSeconds = fmin(bundle->minSeconds, getSeconds() - start);
  int best = 0;
  for (int k = 1; k < CLASSES; ++k)
    if (scores[k] > scores[best])
      best = k;
  return best;
}

static FILE *openOrExit(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(1);
  }
  return file;
}

int main(int argc, char **argv) {
  static _Alignas(FLOAT_NET_WORKSPACE_ALIGN) char floatWorkspace[FLOAT_NET_WORKSPACE_SIZE];
  static _Alignas(INT8_NET_WORKSPACE_ALIGN) char int8Workspace[INT8_NET_WORKSPACE_SIZE];
  static float input[INPUT_SIZE];
  Bundle bundles[] = {
      {"float", float_net_run, sizeof floatWorkspace, floatWorkspace, INFINITY, 0, 0, {0}},
      {"int8", int8_net_run, sizeof int8Workspace, int8Workspace, INFINITY, 0, 0, {0}},
  };
  if (argc < 4) {
    fputs("usage: compare FLOAT_BYTES INT8_BYTES SAMPLES [LABELS]\n", stderr);
    return 1;
  }
  FILE *samples = openOrExit(argv[3]);
  FILE *labels = argc > 4 ? openOrExit(argv[4]) : NULL;

  int count = 0;
  double signal = 0, noise = 0;
  for (; fread(input, sizeof input, 1, samples); ++count) {
    int label = labels ? fgetc(labels) : -1;
    int classes[2];
    for (int k = 0; k < 2; ++k) {
      classes[k] = classify(&bundles[k], input);
      bundles[k].correctCount += classes[k] == label;
      bundles[k].agreementCount += classes[k] == classes[0];
    }
    for (int k = 0; k < CLASSES; ++k) {
      signal += pow(bundles[0].scores[k], 2);
      noise += pow(bundles[1].scores[k] - bundles[0].scores[k], 2);
    }
  }

  printf("%-6s%s  same as float  ms per image  object KB  workspace KB\n", "",
         labels ? "  accuracy" : "");
  for (int k = 0; k < 2; ++k) {
    const Bundle *bundle = &bundles[k];
    printf("%-6s", bundle->name);
    if (labels)
      printf("%9.2f%%", 100.0 * bundle->correctCount / count);
    printf("%14.2f%%%14.3f%11.0f%14.0f\n", 100.0 * bundle->agreementCount / count,
           bundle->minSeconds * 1e3, atof(argv[1 + k]) / 1e3, (double)bundle->workspaceBytes / 1e3);
  }
  printf("\nOn %d images and one thread, int8 ran at %.1fx the speed of float.\n", count,
         bundles[0].minSeconds / bundles[1].minSeconds);
  printf("Its scores are %.0f dB from float's. A near tie between two classes may go either way.\n",
         10 * log10(signal / noise));
  return 0;
}
