// A thread is cancelled just before the call that the second argument names.
#include "nightround.h"

#include <string>
#include <vector>

static std::string cancel_before;

static void reach(const char *call) {
    if (cancel_before == call) pthread_cancel(pthread_self());
}

static void *visit(void *shared) {
    nightround::Monitor &monitor = *static_cast<nightround::Monitor *>(shared);
    const std::vector<float> image(100000);
    {
        reach("busy");
        nightround::Busy busy(monitor);
        reach("open");
        nightround::Session session(monitor);
        reach("record");
        session.record({{nullptr, NIGHTROUND_FLOAT32, image.data(), 1, {100000}}},
                       {{nullptr, NIGHTROUND_FLOAT32, image.data(), 1, {2}}});
        reach("dropped");
        monitor.dropped();
        reach("none");
        pthread_testcancel(); // unwinds through both destructors
        reach("close");
    }
    pthread_testcancel();
    return nullptr;
}

int main(int, char **arguments) {
    nightround::Monitor monitor(arguments[1]);
    pthread_t thread;
    void *result;
    cancel_before = arguments[2];
    pthread_create(&thread, nullptr, visit, &monitor);
    pthread_join(thread, &result);
    cancel_before.clear();
    visit(&monitor);
    return result != PTHREAD_CANCELED;
}
