// The C++ classes, left by an exception.
#include "nightround.h"

int main(int, char **arguments) {
    nightround::Monitor monitor(arguments[1]);
    const int16_t signal[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const float age = 71, speed = 1.5;
    try {
        nightround::Busy busy(monitor);
        nightround::Session session(monitor, "M");
        session.set_subject("MRN-7");
        session.record({{"signal", NIGHTROUND_INT16, signal, 2, {2, 3}}, {"age", NIGHTROUND_FLOAT32, &age, 0, {}}},
                       {{"speed", NIGHTROUND_FLOAT32, &speed, 1, {1}}});
        throw 1;
    } catch (int) {
    }
    return int(monitor.dropped());
}
