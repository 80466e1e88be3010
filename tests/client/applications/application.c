/* The twin of application.py. */
#include "nightround.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static nightround_monitor monitor;
static unsigned numbers[3];

static void record(nightround_session *session, unsigned records, unsigned width) {
    float *values = malloc(width * sizeof *values);
    const double probabilities[] = {0.25, 0.75};
    nightround_array x = {"x", NIGHTROUND_FLOAT32, values, 1, {width}};
    nightround_array output = {NULL, NIGHTROUND_FLOAT64, probabilities, 1, {2}};
    for (unsigned index = 0; index < width; index++) values[index] = (float)index;
    for (unsigned number = 0; number < records; number++) {
        values[0] = (float)number;
        nightround_record(session, &x, 1, &output, 1);
    }
    free(values);
}

static void *sessions(void *nothing) {
    for (unsigned number = 0; number < numbers[0]; number++) {
        nightround_session session;
        errno = EDOM;
        nightround_open(&session, &monitor, "F", 0);
        record(&session, numbers[1], numbers[2]);
        nightround_close(&session);
        if (errno != EDOM) abort();
    }
    return nothing;
}

static void open_for(nightround_session *session, unsigned patient, int test) {
    char subject[99];
    snprintf(subject, sizeof subject, "MRN-%u", patient);
    nightround_open(session, &monitor, NULL, test);
    nightround_set_subject(session, subject);
}

int main(int count, char **arguments) {
    char line[99], command[99];
    nightround_session session = {0};
    if (count != 3) return 2;
    signal(SIGPIPE, SIG_DFL);
    nightround_init(&monitor, arguments[1]);
    monitor.memory_limit = strtoull(arguments[2], NULL, 10);
    while (fgets(line, sizeof line, stdin)) {
        int words = sscanf(line, "%98s %u %u %u", command, numbers, numbers + 1, numbers + 2);
        if (!strcmp(command, "sessions")) sessions(NULL);
        if (!strcmp(command, "threads")) {
            pthread_t threads[4];
            for (int index = 0; index < 4; index++) pthread_create(threads + index, NULL, sessions, NULL);
            for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
        }
        if (!strcmp(command, "fork")) {
            if (!fork()) {
                record(&session, 1, 4);
                nightround_close(&session);
                sessions(NULL);
                _exit(0);
            }
            wait(NULL);
        }
        if (!strcmp(command, "open")) nightround_open(&session, &monitor, NULL, words > 1);
        if (!strcmp(command, "patient")) open_for(&session, numbers[0], words > 2);
        for (unsigned number = numbers[0]; !strcmp(command, "patients") && number < numbers[1]; number++) {
            open_for(&session, number, 0);
            record(&session, 1, 1);
            nightround_close(&session);
        }
        if (!strcmp(command, "record")) record(&session, numbers[0], numbers[1]);
        if (!strcmp(command, "nonsense")) nightround_record(&session, NULL, 1, NULL, 1);
        if (!strcmp(command, "close")) nightround_close(&session);
        if (!strcmp(command, "busy")) nightround_busy(&monitor, 1);
        if (!strcmp(command, "idle")) nightround_busy(&monitor, 0);
        printf("%llu\n", (unsigned long long)nightround_dropped(&monitor));
        fflush(stdout);
    }
    nightround_destroy(&monitor);
    return 0;
}
