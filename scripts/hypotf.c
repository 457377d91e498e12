/* Linked into the tarball's runner. The libraries that draw figures call hypotf, to which glibc 2.35 gave a
 * new symbol version, and RHEL 9 has only 2.34. The squares of floats cannot overflow a double. */
#include <math.h>

float hypotf(float x, float y) { return (float)sqrt((double)x * x + (double)y * y); }
