/* The Nightround client for C99 and C++11. Include it; there is nothing to build or link but -pthread.
 *
 * No call waits for the daemon, fails, raises a signal or changes errno. What cannot be delivered is counted
 * and reported later. Threads may share a monitor; a session is for one thread at a time. After fork() the
 * child may use the monitor, while sessions that were open remain the parent's. Anywhere but on little-endian
 * Linux, every session is dropped.
 * Examples: docs/application-developer.md. The wire format: docs/formats/protocol.md.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef NIGHTROUND_H
#define NIGHTROUND_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define NIGHTROUND_DEFAULT_SOCKET "/run/nightround/app.sock"
#define NIGHTROUND_DEFAULT_MEMORY_LIMIT ((uint64_t)256 << 20)
#define NIGHTROUND_MAX_DIMENSIONS 8

typedef enum { /* a kind, and the bytes of one item */
    NIGHTROUND_BOOL = 'b' << 8 | 1,
    NIGHTROUND_INT8 = 'i' << 8 | 1, NIGHTROUND_UINT8 = 'u' << 8 | 1,
    NIGHTROUND_INT16 = 'i' << 8 | 2, NIGHTROUND_UINT16 = 'u' << 8 | 2, NIGHTROUND_FLOAT16 = 'f' << 8 | 2,
    NIGHTROUND_INT32 = 'i' << 8 | 4, NIGHTROUND_UINT32 = 'u' << 8 | 4, NIGHTROUND_FLOAT32 = 'f' << 8 | 4,
    NIGHTROUND_INT64 = 'i' << 8 | 8, NIGHTROUND_UINT64 = 'u' << 8 | 8, NIGHTROUND_FLOAT64 = 'f' << 8 | 8
} nightround_type;

typedef struct {
    const char *name; /* the model's name for it; NULL will do for a model's only input or output */
    nightround_type type;
    const void *data; /* contiguous, row-major, without a batch axis */
    unsigned dimensions;
    uint32_t shape[NIGHTROUND_MAX_DIMENSIONS];
} nightround_array;

#if defined(__linux__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#if !defined(__cplusplus) && !defined(_DEFAULT_SOURCE) && !defined(_GNU_SOURCE)
long syscall(long, ...); /* hidden by -std=c99 */
#endif

/* Names that end in an underscore are private. The logic is that of the Python client's courier.py and body.py. */
#define NIGHTROUND_HEAD_ "NRND\1" /* magic and version; then comes 1 for OPEN, 2 for BUSY or 3 for END */
enum { NIGHTROUND_UNENCODABLE_ = 1, NIGHTROUND_OVERSIZED_, NIGHTROUND_FULL_ };
enum { NIGHTROUND_INLINE_ = 64 << 10, NIGHTROUND_MIN_ATTACHMENT_ = 512 << 10, NIGHTROUND_MAX_BODY_ = 1 << 30 };
enum { NIGHTROUND_MAX_RECEIPTS_ = 8, NIGHTROUND_MAX_NAME_ = 255 };

typedef struct { int descriptor; uint64_t pinned_bytes, whole_sessions, news; } nightround_receipt_;

typedef struct {
    uint64_t memory_limit; /* bounds one session, and all that the daemon has yet to read; set it after init */
    struct sockaddr_un address_;
    pthread_mutex_t lock_;
    pid_t process_;
    uint64_t dropped_, unreported_;
    int holds_, hold_, receipt_count_;
    nightround_receipt_ receipts_[NIGHTROUND_MAX_RECEIPTS_];
} nightround_monitor;

typedef struct {
    nightround_monitor *monitor_; /* NULL once closed */
    pid_t process_;
    int connection_, file_;
    uint16_t loss_;
    uint64_t size_;
    unsigned char *pending_;
    size_t pending_size_, greeting_size_;
    unsigned char greeting_[8 + NIGHTROUND_MAX_NAME_];
} nightround_session;

static inline int nightround_connect_(const nightround_monitor *monitor, const void *greeting, size_t size) {
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0) return -1;
    if (connect(connection, (const struct sockaddr *)&monitor->address_, sizeof monitor->address_) == 0 &&
        send(connection, greeting, size, MSG_NOSIGNAL) >= 0)
        return connection;
    close(connection);
    return -1;
}

static inline void nightround_hang_up_(int connection) {
    shutdown(connection, SHUT_RDWR); /* a forked child may have a copy */
    close(connection);
}

/* 0 while the daemon's end is open; then POLLHUP, with POLLERR if it left something unread. */
static inline int nightround_fate_(int connection) {
    struct pollfd watch = {connection, 0, 0};
    return poll(&watch, 1, 0) > 0 ? watch.revents : 0;
}

static inline void nightround_start_afresh_(nightround_monitor *monitor) {
    pthread_mutex_init(&monitor->lock_, NULL);
    monitor->dropped_ = monitor->unreported_ = 0;
    monitor->holds_ = monitor->receipt_count_ = 0;
    monitor->hold_ = -1;
    monitor->process_ = getpid();
}

/* Takes the lock, and learns what became of earlier sessions. */
static inline void nightround_enter_(nightround_monitor *monitor) {
    int kept = 0;
    if (monitor->process_ != getpid()) nightround_start_afresh_(monitor); /* what is owed remains the parent's */
    pthread_mutex_lock(&monitor->lock_);
    for (int index = 0; index < monitor->receipt_count_; index++) {
        nightround_receipt_ receipt = monitor->receipts_[index];
        int fate = nightround_fate_(receipt.descriptor);
        if (fate) close(receipt.descriptor);
        else monitor->receipts_[kept++] = receipt;
        if (fate & POLLERR) {
            monitor->dropped_ += receipt.whole_sessions;
            monitor->unreported_ += receipt.news;
        }
    }
    monitor->receipt_count_ = kept;
}

/* Keeps one hold open while any is wanted, also towards a daemon that has restarted, and unlocks. */
static inline void nightround_leave_(nightround_monitor *monitor) {
    if (monitor->hold_ >= 0 && (!monitor->holds_ || nightround_fate_(monitor->hold_))) {
        nightround_hang_up_(monitor->hold_);
        monitor->hold_ = -1;
    }
    if (monitor->hold_ < 0 && monitor->holds_) monitor->hold_ = nightround_connect_(monitor, NIGHTROUND_HEAD_ "\2", 6);
    pthread_mutex_unlock(&monitor->lock_);
}

static inline void nightround_keep_(nightround_monitor *monitor, nightround_receipt_ receipt) {
    if (monitor->receipt_count_ == NIGHTROUND_MAX_RECEIPTS_) { /* the later speaks for both */
        nightround_receipt_ earlier = monitor->receipts_[--monitor->receipt_count_];
        close(earlier.descriptor);
        receipt.pinned_bytes += earlier.pinned_bytes;
        receipt.whole_sessions += earlier.whole_sessions;
        receipt.news += earlier.news;
    }
    monitor->receipts_[monitor->receipt_count_++] = receipt;
}

/* Frees the records. A `loss` other than 0 drops the session. */
static inline void nightround_release_(nightround_session *session, uint16_t loss) {
    if (!session->loss_) session->loss_ = loss;
    if (session->file_ >= 0) close(session->file_);
    free(session->pending_);
    session->file_ = -1;
    session->pending_ = NULL;
    session->size_ = session->pending_size_ = 0;
}

static inline int nightround_write_(int file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, (const char *)data + done, size - done);
        if (written > 0) done += (size_t)written;
        else if (errno != EINTR) return 0;
    }
    return 1;
}

/* Moves what is pending, and then `data`, to the memory file. */
static inline void nightround_spill_(nightround_session *session, const void *data, size_t size) {
    struct rlimit file_size; /* a write past it would raise SIGXFSZ */
    if (session->file_ < 0) session->file_ = (int)syscall(SYS_memfd_create, "nightround", 1 /* close on exec */);
    if (session->file_ < 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0 || session->size_ > file_size.rlim_cur ||
        !nightround_write_(session->file_, session->pending_, session->pending_size_) ||
        !nightround_write_(session->file_, data, size))
        nightround_release_(session, NIGHTROUND_FULL_);
    session->pending_size_ = 0;
}

static inline void nightround_append_(nightround_session *session, const void *data, uint64_t size) {
    if (session->loss_ || !size) return;
    session->size_ += size;
    if (session->size_ > session->monitor_->memory_limit || session->size_ > NIGHTROUND_MAX_BODY_) {
        nightround_release_(session, NIGHTROUND_OVERSIZED_);
    } else if (session->pending_size_ + size > NIGHTROUND_INLINE_) {
        nightround_spill_(session, data, (size_t)size);
    } else if (session->pending_ || (session->pending_ = (unsigned char *)malloc(NIGHTROUND_INLINE_))) {
        memcpy(session->pending_ + session->pending_size_, data, (size_t)size);
        session->pending_size_ += (size_t)size;
    } else {
        nightround_release_(session, NIGHTROUND_FULL_);
    }
}

static inline void nightround_append_array_(nightround_session *session, const nightround_array *array) {
    const uint64_t padding = 0;
    size_t name_size = array->name ? strlen(array->name) : 0;
    uint64_t size = array->type & 0xff;
    const unsigned char head[8] = {(unsigned char)name_size, 0, (unsigned char)(array->type >> 8),
                                   (unsigned char)array->dimensions, (unsigned char)size, 0, 0, 0};
    if (!array->data || !size || name_size > NIGHTROUND_MAX_NAME_ || array->dimensions > NIGHTROUND_MAX_DIMENSIONS) {
        nightround_release_(session, NIGHTROUND_UNENCODABLE_);
        return;
    }
    for (unsigned axis = 0; axis < array->dimensions && size <= NIGHTROUND_MAX_BODY_; axis++)
        size *= array->shape[axis];
    nightround_append_(session, head, sizeof head);
    nightround_append_(session, array->shape, sizeof(uint32_t) * array->dimensions);
    nightround_append_(session, array->name, name_size);
    nightround_append_(session, &padding, -session->size_ % 8);
    nightround_append_(session, array->data, size);
    nightround_append_(session, &padding, -session->size_ % 8);
}

/* 0 for a test, whose loss is no gap in the daemon's view. */
static inline unsigned nightround_visits_(const nightround_session *session) { return !session->greeting_[6]; }

/* Sends END and takes over the connection. Returns whether the daemon will count this session. */
static inline int nightround_finish_(nightround_session *session, int connection) {
    nightround_monitor *monitor = session->monitor_;
    uint64_t news = monitor->unreported_ + nightround_visits_(session);
    nightround_receipt_ receipt = {connection, session->size_, session->loss_ ? 0u : 1u, news};
    unsigned char head[24];
    struct iovec parts[2] = {{head, sizeof head}, {session->pending_, session->pending_size_}};
    union { size_t aligned; char bytes[CMSG_SPACE(sizeof(int))]; } control;
    struct msghdr message;
    if (connection < 0) return 0;
    memcpy(head, NIGHTROUND_HEAD_ "\3", 6);
    memcpy(head + 6, &session->loss_, 2);
    memcpy(head + 8, &monitor->unreported_, 8);
    memcpy(head + 16, &session->size_, 8);
    memset(&message, 0, sizeof message);
    message.msg_iov = parts;
    message.msg_iovlen = 2;
    if (session->file_ >= 0) {
        struct cmsghdr *rights = (struct cmsghdr *)memset(&control, 0, sizeof control);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(rights), &session->file_, sizeof(int));
        message.msg_control = rights;
        message.msg_controllen = sizeof control.bytes;
        if (receipt.pinned_bytes < NIGHTROUND_MIN_ATTACHMENT_) receipt.pinned_bytes = NIGHTROUND_MIN_ATTACHMENT_;
    }
    if (sendmsg(connection, &message, MSG_NOSIGNAL) < 0) {
        int heard = errno != EPIPE && errno != ECONNRESET; /* then the daemon sees an unfinished session */
        nightround_hang_up_(connection);
        if (heard) monitor->dropped_++;
        return heard;
    }
    shutdown(connection, SHUT_WR);
    nightround_keep_(monitor, receipt);
    if (session->loss_) monitor->dropped_++;
    monitor->unreported_ = 0;
    return 1;
}

/* `socket_path` is NULL for the installed socket. */
static inline void nightround_init(nightround_monitor *monitor, const char *socket_path) {
    const char *path = socket_path ? socket_path : NIGHTROUND_DEFAULT_SOCKET;
    memset(monitor, 0, sizeof *monitor);
    monitor->memory_limit = NIGHTROUND_DEFAULT_MEMORY_LIMIT;
    if (*path && strlen(path) < sizeof monitor->address_.sun_path) { /* else no connection will succeed */
        monitor->address_.sun_family = AF_UNIX;
        memcpy(monitor->address_.sun_path, path, strlen(path));
    }
    nightround_start_afresh_(monitor);
}

/* Opens one patient's visit. `group` may be NULL. A `test` session enters no statistic. */
static inline void nightround_open(nightround_session *session, nightround_monitor *monitor, const char *group,
                                   int test) {
    int callers_errno = errno;
    size_t group_size = group ? strlen(group) : 0;
    if (group_size > NIGHTROUND_MAX_NAME_) group_size = NIGHTROUND_MAX_NAME_;
    memset(session, 0, sizeof *session);
    session->monitor_ = monitor;
    session->process_ = getpid();
    session->file_ = -1;
    memcpy(session->greeting_, NIGHTROUND_HEAD_ "\1", 6);
    session->greeting_[6] = test != 0;
    session->greeting_[7] = (unsigned char)group_size;
    if (group) memcpy(session->greeting_ + 8, group, group_size);
    session->greeting_size_ = 8 + group_size;
    session->connection_ = nightround_connect_(monitor, session->greeting_, session->greeting_size_);
    errno = callers_errno;
}

/* Copies one record: the model's inputs and its outputs. The buffers may be reused at once. */
static inline void nightround_record(nightround_session *session, const nightround_array *inputs,
                                     uint32_t input_count, const nightround_array *outputs, uint32_t output_count) {
    int callers_errno = errno;
    const uint32_t counts[2] = {input_count, output_count};
    if (!session->monitor_ || session->process_ != getpid()) return;
    if (!inputs || !outputs || !input_count || !output_count) nightround_release_(session, NIGHTROUND_UNENCODABLE_);
    nightround_append_(session, counts, sizeof counts);
    for (uint32_t n = 0; n < input_count && !session->loss_; n++) nightround_append_array_(session, inputs + n);
    for (uint32_t n = 0; n < output_count && !session->loss_; n++) nightround_append_array_(session, outputs + n);
    errno = callers_errno;
}

/* Ends the visit and hands its records to the daemon. */
static inline void nightround_close(nightround_session *session) {
    int callers_errno = errno;
    nightround_monitor *monitor = session->monitor_;
    uint64_t pinned_bytes = session->size_;
    if (!monitor || session->process_ != getpid()) return;
    if (session->file_ >= 0) nightround_spill_(session, NULL, 0);
    nightround_enter_(monitor);
    for (int index = 0; index < monitor->receipt_count_; index++) pinned_bytes += monitor->receipts_[index].pinned_bytes;
    if (pinned_bytes > monitor->memory_limit) nightround_release_(session, NIGHTROUND_FULL_);
    if (!nightround_finish_(session, session->connection_) && /* the daemon may have started, or restarted, since */
        !nightround_finish_(session, nightround_connect_(monitor, session->greeting_, session->greeting_size_))) {
        monitor->dropped_++;
        monitor->unreported_ += nightround_visits_(session);
    }
    nightround_leave_(monitor);
    nightround_release_(session, 0);
    session->monitor_ = NULL;
    errno = callers_errno;
}

/* Holds the verifiers back outside a session: call with 1 before the work and 0 after it. Holds nest. */
static inline void nightround_busy(nightround_monitor *monitor, int busy) {
    int callers_errno = errno;
    nightround_enter_(monitor);
    if (busy) monitor->holds_++;
    else if (monitor->holds_) monitor->holds_--;
    nightround_leave_(monitor);
    errno = callers_errno;
}

/* How many sessions this process could not hand to the daemon. */
static inline uint64_t nightround_dropped(nightround_monitor *monitor) {
    int callers_errno = errno;
    nightround_enter_(monitor);
    uint64_t dropped = monitor->dropped_;
    nightround_leave_(monitor);
    errno = callers_errno;
    return dropped;
}

/* Closes the monitor's descriptors. Sessions that were handed over still arrive. */
static inline void nightround_destroy(nightround_monitor *monitor) {
    int callers_errno = errno;
    nightround_enter_(monitor);
    while (monitor->receipt_count_) close(monitor->receipts_[--monitor->receipt_count_].descriptor);
    monitor->holds_ = 0;
    nightround_leave_(monitor);
    pthread_mutex_destroy(&monitor->lock_);
    errno = callers_errno;
}

#else /* No daemon runs here, but the application still builds. */

typedef struct { uint64_t memory_limit, dropped_; } nightround_monitor;
typedef struct { char unused_; } nightround_session;
#define nightround_init(monitor, socket_path) ((void)(socket_path), (void)((monitor)->dropped_ = 0))
#define nightround_open(session, monitor, group, test) \
    ((void)(session), (void)(group), (void)(test), (void)(monitor)->dropped_++)
#define nightround_record(session, inputs, input_count, outputs, output_count) \
    ((void)(session), (void)(inputs), (void)(input_count), (void)(outputs), (void)(output_count))
#define nightround_close(session) ((void)(session))
#define nightround_busy(monitor, busy) ((void)(monitor), (void)(busy))
#define nightround_dropped(monitor) ((monitor)->dropped_)
#define nightround_destroy(monitor) ((void)(monitor))

#endif

#ifdef __cplusplus
#include <initializer_list>

namespace nightround { /* The same, closed by scope. Nothing throws. */
struct Monitor : nightround_monitor {
    explicit Monitor(const char *socket_path = nullptr) noexcept { nightround_init(this, socket_path); }
    Monitor(Monitor &&) = delete; /* nor copied */
    ~Monitor() { nightround_destroy(this); }
    uint64_t dropped() noexcept { return nightround_dropped(this); }
};

struct Session : nightround_session {
    explicit Session(Monitor &monitor, const char *group = nullptr, bool test = false) noexcept {
        nightround_open(this, &monitor, group, test);
    }
    Session(Session &&) = delete;
    ~Session() { nightround_close(this); }
    void record(std::initializer_list<nightround_array> in, std::initializer_list<nightround_array> out) noexcept {
        nightround_record(this, in.begin(), uint32_t(in.size()), out.begin(), uint32_t(out.size()));
    }
};

struct Busy {
    explicit Busy(Monitor &monitor) noexcept : monitor_(&monitor) { nightround_busy(monitor_, 1); }
    Busy(Busy &&) = delete;
    ~Busy() { nightround_busy(monitor_, 0); }
    Monitor *const monitor_;
};
} /* namespace nightround */
#endif
#endif
