/* Element-wise operators on float32, as a backend's kernels would be. */
#include <stddef.h>

void relu(const float *in, float *out, size_t size) {
  for (size_t at = 0; at < size; at++) out[at] = in[at] > 0 ? in[at] : 0;
}

void square(const float *in, float *out, size_t size) {
  for (size_t at = 0; at < size; at++) out[at] = in[at] * in[at];
}
