/* The twin of `time_python` in client.py: one session for each line of input. */
#include "nightround.h"

#include <stdio.h>

static double now(void) {
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return spent.tv_sec + spent.tv_nsec * 1e-9;
}

int main(int count, char **arguments) {
    const uint32_t floats = atoi(arguments[count - 1]);
    const float probabilities[2] = {0.25f, 0.75f};
    void *values = memset(malloc(4 * floats), 1, 4 * floats), *volatile copy = memset(malloc(4 * floats), 1, 4 * floats);
    nightround_array x = {NULL, NIGHTROUND_FLOAT32, values, 1, {floats}};
    nightround_array output = {NULL, NIGHTROUND_FLOAT32, probabilities, 1, {2}};
    nightround_monitor monitor;
    nightround_init(&monitor, arguments[1]);
    while (getchar() != EOF && !nightround_dropped(&monitor)) {
        nightround_session session;
        double started = now();
        nightround_open(&session, &monitor, "F", 0);
        double opened = now();
        memcpy(copy, values, 4 * floats);
        double copied = now();
        nightround_record(&session, &x, 1, &output, 1);
        double recorded = now();
        nightround_close(&session);
        printf("%g %g %g\n", copied - opened, recorded - copied, now() - recorded + opened - started);
        fflush(stdout);
    }
    nightround_destroy(&monitor);
}
