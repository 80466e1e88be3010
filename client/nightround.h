/* The Nightround client for C99 and C++11. Include it; there is nothing to build or link but -pthread.
 *
 * No call waits for the daemon, fails, raises a signal, changes errno or is a cancellation point. What cannot be
 * delivered is counted and reported later. Threads may share a monitor; a session is for one thread at a time.
 * After fork() the child may use the monitor, while sessions that were open remain the parent's. Anywhere but on
 * little-endian Linux, every session is dropped.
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
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
#if !defined(__cplusplus) && !defined(_DEFAULT_SOURCE) && !defined(_GNU_SOURCE)
long syscall(long, ...); /* hidden by -std=c99 */
#endif

/* Names that end in an underscore are private. The logic, with its reasons, is that of the Python client. */
#define NIGHTROUND_HEAD_ "NRND\1" /* magic and version; then comes 1 for OPEN, 2 for BUSY or 3 for END */
enum { NIGHTROUND_UNENCODABLE_ = 1, NIGHTROUND_OVERSIZED_, NIGHTROUND_FULL_ };
enum { NIGHTROUND_INLINE_ = 64 << 10, NIGHTROUND_MIN_ATTACHMENT_ = 512 << 10, NIGHTROUND_MAX_BODY_ = 1 << 30 };
enum { NIGHTROUND_MAX_SAMPLED_RECORDS_ = 8192, NIGHTROUND_MAX_SAMPLED_VALUES_ = 8 << 20 };
enum { NIGHTROUND_MAX_DELIVERIES_ = 8, NIGHTROUND_MAX_FILES_ = 2, NIGHTROUND_MAX_SUBJECTS_ = 16384 };
enum { NIGHTROUND_MAX_NAME_ = 255 };

typedef struct { int descriptor; unsigned char *mapped; size_t mapped_size, size; } nightround_file_;
typedef struct { uint64_t ticket, values, size; } nightround_held_;
typedef struct { uint64_t key, number, first_visit, last_visit; } nightround_patient_; /* key 0: a free row */
typedef struct {
    int descriptor;
    uint64_t pinned_bytes, whole_sessions, news, first_visit, last_visit;
    nightround_file_ *file; /* to be used again, once it has been read */
} nightround_delivery_;

typedef struct {
    uint64_t memory_limit; /* bounds one record, and all that the daemon has yet to read; set it after init */
    struct sockaddr_un address_;
    pthread_mutex_t lock_;
    pid_t process_;
    uint64_t dropped_, unreported_, visits_, random_;
    int holds_, hold_, delivery_count_, spare_count_, patient_count_;
    nightround_delivery_ deliveries_[NIGHTROUND_MAX_DELIVERIES_];
    nightround_file_ *spares_[NIGHTROUND_MAX_FILES_];
    nightround_patient_ *patients_;
} nightround_monitor;

typedef struct {
    nightround_monitor *monitor_; /* NULL once closed */
    pid_t process_;
    int connection_;
    uint16_t loss_;
    uint64_t subject_, random_, cut_off_, values_;
    size_t size_, held_count_, greeting_size_;
    unsigned char *inline_;
    nightround_file_ *file_, *spare_; /* the first holds the records in place of inline_ */
    nightround_held_ *held_;
    unsigned char greeting_[8 + NIGHTROUND_MAX_NAME_];
} nightround_session;

/* Every public call lies between these two. A cancellation inside one would abort a C++ application. */
typedef struct { int error, cancel_state; } nightround_caller_;

static inline nightround_caller_ nightround_save_(void) {
    nightround_caller_ caller = {errno, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static inline void nightround_restore_(nightround_caller_ caller) {
    pthread_setcancelstate(caller.cancel_state, &caller.cancel_state);
    errno = caller.error;
}

static inline uint64_t nightround_draw_(uint64_t *state) { /* SplitMix64: rand() is the application's */
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Memory files */

static inline nightround_file_ *nightround_create_file_(void) {
    nightround_file_ *file = (nightround_file_ *)calloc(1, sizeof *file);
    if (file && (file->descriptor = (int)syscall(SYS_memfd_create, "nightround", 1 /* close on exec */)) >= 0)
        return file;
    free(file);
    return NULL;
}

static inline void nightround_close_file_(nightround_file_ *file) {
    if (!file) return;
    if (file->mapped) munmap(file->mapped, file->mapped_size);
    close(file->descriptor);
    free(file);
}

/* All of the file, or NULL. Writes up to its present size are plain copies from now on. */
static inline unsigned char *nightround_map_(nightround_file_ *file) {
    if (file->mapped_size < file->size) {
        void *pages = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0);
        if (pages == MAP_FAILED) return NULL;
        syscall(SYS_madvise, pages, file->size, 16 /* leave out of core dumps */);
        if (file->mapped) munmap(file->mapped, file->mapped_size);
        file->mapped = (unsigned char *)pages;
        file->mapped_size = file->size;
    }
    return file->mapped;
}

static inline int nightround_write_(nightround_file_ *file, size_t start, const void *data, size_t size) {
    struct rlimit file_size; /* a write past it would raise SIGXFSZ */
    if (!size) return 1;
    if (start + size <= file->mapped_size) return memcpy(file->mapped + start, data, size) != NULL;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || start + size > file_size.rlim_cur ||
        lseek(file->descriptor, (off_t)start, SEEK_SET) < 0)
        return 0;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file->descriptor, (const char *)data + done, size - done);
        if (written > 0) done += (size_t)written;
        else if (errno != EINTR) return 0;
    }
    if (file->size < start + size) file->size = start + size;
    return 1;
}

/* Returns the file if the monitor has room to keep it, and otherwise closes it. */
static inline nightround_file_ *nightround_keep_file_(const nightround_monitor *monitor, nightround_file_ *file) {
    int count = 1 + monitor->spare_count_;
    uint64_t size = file ? file->size : 0;
    for (int index = 0; index < monitor->spare_count_; index++) size += monitor->spares_[index]->size;
    for (int index = 0; index < monitor->delivery_count_; index++) {
        const nightround_file_ *unread = monitor->deliveries_[index].file;
        count += unread != NULL;
        size += unread ? unread->size : 0;
    }
    if (count <= NIGHTROUND_MAX_FILES_ && size <= monitor->memory_limit / 2) return file;
    nightround_close_file_(file);
    return NULL;
}

/* Subjects */

/* The subject's row. Where there is none, the one to use for it: a free row, or the longest absent patient's. */
static inline nightround_patient_ *nightround_patient_row_(nightround_monitor *monitor, uint64_t key) {
    nightround_patient_ *oldest = monitor->patients_;
    for (int index = 0; index < monitor->patient_count_; index++) {
        nightround_patient_ *row = monitor->patients_ + index;
        if (row->key == key) return row;
        if (row->last_visit < oldest->last_visit) oldest = row;
    }
    if (monitor->patient_count_ && (!oldest->key || monitor->patient_count_ == NIGHTROUND_MAX_SUBJECTS_)) return oldest;
    return monitor->patients_ + monitor->patient_count_++;
}

static inline void nightround_forget_first_visits_(nightround_monitor *monitor, const nightround_delivery_ *lost) {
    for (int index = 0; index < monitor->patient_count_; index++) {
        nightround_patient_ *row = monitor->patients_ + index;
        if (lost->first_visit <= row->first_visit && row->first_visit <= lost->last_visit) memset(row, 0, sizeof *row);
    }
}

/* Transport */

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
    monitor->holds_ = monitor->delivery_count_ = monitor->spare_count_ = 0;
    monitor->hold_ = -1;
    monitor->process_ = getpid();
    monitor->random_ = (uint64_t)time(NULL) << 32 ^ (uint64_t)monitor->process_; /* should the kernel have none yet */
    syscall(SYS_getrandom, &monitor->random_, sizeof monitor->random_, 1 /* without waiting */);
}

/* Takes the lock, and learns what became of earlier sessions. */
static inline void nightround_enter_(nightround_monitor *monitor) {
    int kept = 0;
    if (monitor->process_ != getpid()) nightround_start_afresh_(monitor); /* what is owed remains the parent's */
    pthread_mutex_lock(&monitor->lock_);
    for (int index = 0; index < monitor->delivery_count_; index++) {
        nightround_delivery_ delivery = monitor->deliveries_[index];
        int fate = nightround_fate_(delivery.descriptor);
        if (fate) close(delivery.descriptor);
        else monitor->deliveries_[kept++] = delivery;
        if (fate & POLLERR) {
            monitor->dropped_ += delivery.whole_sessions;
            monitor->unreported_ += delivery.news;
            nightround_forget_first_visits_(monitor, &delivery);
            nightround_close_file_(delivery.file);
        } else if (fate && delivery.file) {
            monitor->spares_[monitor->spare_count_++] = delivery.file;
        }
    }
    monitor->delivery_count_ = kept;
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

static inline void nightround_keep_(nightround_monitor *monitor, nightround_delivery_ delivery) {
    if (monitor->delivery_count_ == NIGHTROUND_MAX_DELIVERIES_) { /* the later speaks for both */
        nightround_delivery_ earlier = monitor->deliveries_[--monitor->delivery_count_];
        close(earlier.descriptor);
        nightround_close_file_(earlier.file);
        delivery.first_visit = earlier.first_visit;
        delivery.pinned_bytes += earlier.pinned_bytes;
        delivery.whole_sessions += earlier.whole_sessions;
        delivery.news += earlier.news;
    }
    monitor->deliveries_[monitor->delivery_count_++] = delivery;
}

/* A session's records */

/* Frees the records. A `loss` other than 0 drops the session. */
static inline void nightround_release_(nightround_session *session, uint16_t loss) {
    if (!session->loss_) session->loss_ = loss;
    nightround_close_file_(session->file_);
    free(session->inline_);
    free(session->held_);
    session->file_ = NULL;
    session->inline_ = NULL;
    session->held_ = NULL;
    session->size_ = session->held_count_ = 0;
}

static inline int nightround_within_limit_(const nightround_session *session, uint64_t size) {
    return size <= session->monitor_->memory_limit && size <= NIGHTROUND_MAX_BODY_;
}

static inline int nightround_store_(nightround_session *session, const void *data, size_t size) {
    if (!session->file_ && session->size_ + size <= NIGHTROUND_INLINE_) {
        if (!session->inline_) session->inline_ = (unsigned char *)malloc(NIGHTROUND_INLINE_);
        return session->inline_ && memcpy(session->inline_ + session->size_, data, size);
    }
    if (!session->file_) {
        session->file_ = session->spare_ ? session->spare_ : nightround_create_file_();
        session->spare_ = NULL;
        if (!session->file_ || !nightround_write_(session->file_, 0, session->inline_, session->size_)) return 0;
    }
    return nightround_write_(session->file_, session->size_, data, size);
}

static inline void nightround_append_(nightround_session *session, const void *data, size_t size) {
    if (session->loss_ || !size) return;
    if (nightround_store_(session, data, size)) session->size_ += size;
    else nightround_release_(session, NIGHTROUND_FULL_);
}

static inline uint64_t nightround_aligned_(uint64_t size) { return size + -size % 8; }

static inline size_t nightround_head_size_(const nightround_array *array) {
    return (size_t)nightround_aligned_(8 + 4 * array->dimensions + (array->name ? strlen(array->name) : 0));
}

/* Stops counting once no body could hold them, so that the product cannot overflow. */
static inline uint64_t nightround_values_(const nightround_array *array) {
    uint64_t values = 1;
    for (unsigned axis = 0; axis < array->dimensions; axis++)
        if ((values *= array->shape[axis]) > NIGHTROUND_MAX_BODY_) values = NIGHTROUND_MAX_BODY_ + 1;
    return values;
}

/* Adds to a record's values and size. Returns whether the arrays can be sent. */
static inline int nightround_weigh_(nightround_held_ *record, const nightround_array *arrays, uint32_t count) {
    if (!arrays || !count) return 0;
    for (const nightround_array *array = arrays; array < arrays + count; array++) {
        uint64_t item_size = array->type & 0xff;
        if (!array->data || !item_size || array->dimensions > NIGHTROUND_MAX_DIMENSIONS ||
            (array->name && strlen(array->name) > NIGHTROUND_MAX_NAME_))
            return 0;
        record->values += nightround_values_(array);
        record->size += nightround_head_size_(array) + nightround_aligned_(nightround_values_(array) * item_size);
    }
    return 1;
}

static inline void nightround_append_array_(nightround_session *session, const nightround_array *array) {
    const uint64_t padding = 0;
    size_t name_size = array->name ? strlen(array->name) : 0, shape_size = 4 * array->dimensions;
    size_t size = (size_t)nightround_values_(array) * (array->type & 0xff);
    unsigned char head[8 + sizeof array->shape + NIGHTROUND_MAX_NAME_ + 7] = {
        (unsigned char)name_size, 0, (unsigned char)(array->type >> 8), (unsigned char)array->dimensions,
        (unsigned char)(array->type & 0xff)};
    memcpy(head + 8, array->shape, shape_size);
    if (name_size) memcpy(head + 8 + shape_size, array->name, name_size);
    nightround_append_(session, head, nightround_head_size_(array));
    nightround_append_(session, array->data, size);
    nightround_append_(session, &padding, -size % 8);
}

/* Closes up the records that are still in the sample, and erases the rest. */
static inline void nightround_compact_(nightround_session *session) {
    unsigned char *memory = session->file_ ? nightround_map_(session->file_) : session->inline_;
    size_t start = 0, end = 0, kept = 0;
    if (!memory) {
        nightround_release_(session, NIGHTROUND_FULL_);
        return;
    }
    session->values_ = 0;
    for (size_t index = 0; index < session->held_count_; index++) {
        nightround_held_ record = session->held_[index];
        if (record.ticket <= session->cut_off_) {
            if (end < start) memmove(memory + end, memory + start, (size_t)record.size);
            end += (size_t)record.size;
            session->values_ += record.values;
            session->held_[kept++] = record;
        }
        start += (size_t)record.size;
    }
    memset(memory + end, 0, start - end);
    session->size_ = end;
    session->held_count_ = kept;
}

/* Halves the cut-off until the sample has room for the record, or leaves it out. The lowest ticket always stays. */
static inline int nightround_sample_(nightround_session *session, nightround_held_ record) {
    uint64_t max_values = session->monitor_->memory_limit / 16;
    if (max_values > NIGHTROUND_MAX_SAMPLED_VALUES_) max_values = NIGHTROUND_MAX_SAMPLED_VALUES_;
    for (;;) {
        int sampled = record.ticket <= session->cut_off_;
        size_t count = session->held_count_ + (size_t)sampled;
        uint64_t values = session->values_ + (sampled ? record.values : 0), lowest = record.ticket;
        if (count <= 1 || (values <= max_values && count <= NIGHTROUND_MAX_SAMPLED_RECORDS_)) return sampled;
        for (size_t index = 0; index < session->held_count_; index++)
            if (session->held_[index].ticket < lowest) lowest = session->held_[index].ticket;
        session->cut_off_ = session->cut_off_ / 2 > lowest ? session->cut_off_ / 2 : lowest;
        nightround_compact_(session);
    }
}

/* Returns whether the record is to be copied. */
static inline int nightround_admit_(nightround_session *session, nightround_held_ record) {
    if (nightround_within_limit_(session, record.size) && !nightround_sample_(session, record)) return 0;
    if (!nightround_within_limit_(session, session->size_ + record.size))
        nightround_release_(session, NIGHTROUND_OVERSIZED_);
    if (!session->held_ && !session->loss_)
        session->held_ = (nightround_held_ *)malloc(NIGHTROUND_MAX_SAMPLED_RECORDS_ * sizeof record);
    if (!session->held_) {
        nightround_release_(session, NIGHTROUND_FULL_);
        return 0;
    }
    session->held_[session->held_count_++] = record;
    session->values_ += record.values;
    return 1;
}

/* 0 for a test, whose loss is no gap in the daemon's view. */
static inline unsigned nightround_visits_(const nightround_session *session) { return !session->greeting_[6]; }

/* Sends END and takes over the connection. Returns whether the daemon will count this session. */
static inline int nightround_finish_(nightround_session *session, int connection) {
    nightround_monitor *monitor = session->monitor_;
    uint64_t news = monitor->unreported_ + nightround_visits_(session);
    uint64_t size = session->size_, visit = ++monitor->visits_;
    nightround_delivery_ delivery = {connection, size, session->loss_ ? 0u : 1u, news, visit, visit, NULL};
    nightround_patient_ *patient = session->subject_ ? nightround_patient_row_(monitor, session->subject_) : NULL;
    int repeats = patient && patient->key == session->subject_;
    unsigned char head[32];
    struct iovec parts[2] = {{head, repeats ? 32u : 24u}, {session->inline_, session->file_ ? 0 : session->size_}};
    union { size_t aligned; char bytes[CMSG_SPACE(sizeof(int))]; } control;
    struct msghdr message;
    if (connection < 0) return 0;
    memcpy(head, NIGHTROUND_HEAD_ "\3", 6);
    memcpy(head + 6, &session->loss_, 2);
    memcpy(head + 8, &monitor->unreported_, 8);
    memcpy(head + 16, &size, 8);
    if (repeats) {
        head[4] = 2; /* the version */
        memcpy(head + 24, &patient->number, 8);
        patient->last_visit = visit;
    }
    memset(&message, 0, sizeof message);
    message.msg_iov = parts;
    message.msg_iovlen = 2;
    if (session->file_) {
        struct cmsghdr *rights = (struct cmsghdr *)memset(&control, 0, sizeof control);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(rights), &session->file_->descriptor, sizeof(int));
        message.msg_control = rights;
        message.msg_controllen = sizeof control.bytes;
        if (delivery.pinned_bytes < NIGHTROUND_MIN_ATTACHMENT_) delivery.pinned_bytes = NIGHTROUND_MIN_ATTACHMENT_;
    }
    if (sendmsg(connection, &message, MSG_NOSIGNAL) < 0) {
        int heard = errno != EPIPE && errno != ECONNRESET; /* then the daemon sees an unfinished session */
        nightround_hang_up_(connection);
        if (heard) monitor->dropped_++;
        return heard;
    }
    shutdown(connection, SHUT_WR);
    if (patient && !repeats && size) {
        nightround_patient_ first = {session->subject_, nightround_draw_(&monitor->random_) | 1, visit, visit};
        *patient = first;
    }
    delivery.file = nightround_keep_file_(monitor, session->file_);
    session->file_ = NULL;
    nightround_keep_(monitor, delivery);
    if (session->loss_) monitor->dropped_++;
    monitor->unreported_ = 0;
    return 1;
}

/* The interface */

/* `socket_path` is NULL for the installed socket. */
static inline void nightround_init(nightround_monitor *monitor, const char *socket_path) {
    nightround_caller_ caller = nightround_save_();
    const char *path = socket_path ? socket_path : NIGHTROUND_DEFAULT_SOCKET;
    memset(monitor, 0, sizeof *monitor);
    monitor->memory_limit = NIGHTROUND_DEFAULT_MEMORY_LIMIT;
    if (*path && strlen(path) < sizeof monitor->address_.sun_path) { /* else no connection will succeed */
        monitor->address_.sun_family = AF_UNIX;
        memcpy(monitor->address_.sun_path, path, strlen(path));
    }
    nightround_start_afresh_(monitor);
    nightround_restore_(caller);
}

/* Opens one patient's visit. `group` may be NULL. A `test` session enters no statistic. */
static inline void nightround_open(nightround_session *session, nightround_monitor *monitor, const char *group,
                                   int test) {
    nightround_caller_ caller = nightround_save_();
    size_t group_size = group ? strlen(group) : 0;
    if (group_size > NIGHTROUND_MAX_NAME_) group_size = NIGHTROUND_MAX_NAME_;
    memset(session, 0, sizeof *session);
    session->monitor_ = monitor;
    session->process_ = getpid();
    session->cut_off_ = UINT64_MAX;
    memcpy(session->greeting_, NIGHTROUND_HEAD_ "\1", 6);
    session->greeting_[6] = test != 0;
    session->greeting_[7] = (unsigned char)group_size;
    if (group) memcpy(session->greeting_ + 8, group, group_size);
    session->greeting_size_ = 8 + group_size;
    session->connection_ = nightround_connect_(monitor, session->greeting_, session->greeting_size_);
    nightround_enter_(monitor);
    session->random_ = nightround_draw_(&monitor->random_);
    if (monitor->spare_count_) session->spare_ = monitor->spares_[--monitor->spare_count_];
    nightround_leave_(monitor);
    if (session->spare_) nightround_map_(session->spare_);
    nightround_restore_(caller);
}

/* Visits with the same `subject` are one patient's. It never leaves this process. Call it before closing. */
static inline void nightround_set_subject(nightround_session *session, const char *subject) {
    uint64_t key = 0;
    for (; subject && *subject; subject++) {
        key ^= (unsigned char)*subject;
        key = nightround_draw_(&key);
    }
    session->subject_ = nightround_visits_(session) ? key : 0;
}

/* Copies one record: the model's inputs and its outputs. The buffers may be reused at once. Of a long session,
 * only a uniform sample is copied. */
static inline void nightround_record(nightround_session *session, const nightround_array *inputs,
                                     uint32_t input_count, const nightround_array *outputs, uint32_t output_count) {
    const uint32_t counts[2] = {input_count, output_count};
    nightround_held_ record = {nightround_draw_(&session->random_), 0, sizeof counts};
    if (!session->monitor_ || session->loss_ || record.ticket > session->cut_off_) return;
    if (session->process_ != getpid()) return;
    nightround_caller_ caller = nightround_save_();
    if (!nightround_weigh_(&record, inputs, input_count) || !nightround_weigh_(&record, outputs, output_count)) {
        nightround_release_(session, NIGHTROUND_UNENCODABLE_);
    } else if (nightround_admit_(session, record)) {
        nightround_append_(session, counts, sizeof counts);
        for (uint32_t n = 0; n < input_count; n++) nightround_append_array_(session, inputs + n);
        for (uint32_t n = 0; n < output_count; n++) nightround_append_array_(session, outputs + n);
    }
    nightround_restore_(caller);
}

/* Ends the visit and hands its records to the daemon. */
static inline void nightround_close(nightround_session *session) {
    nightround_monitor *monitor = session->monitor_;
    uint64_t pinned_bytes = session->size_;
    if (!monitor || session->process_ != getpid()) return;
    nightround_caller_ caller = nightround_save_();
    nightround_enter_(monitor);
    if (nightround_keep_file_(monitor, session->spare_)) monitor->spares_[monitor->spare_count_++] = session->spare_;
    for (int index = 0; index < monitor->delivery_count_; index++)
        pinned_bytes += monitor->deliveries_[index].pinned_bytes;
    if (pinned_bytes > monitor->memory_limit) nightround_release_(session, NIGHTROUND_FULL_);
    if (session->subject_ && !monitor->patients_)
        monitor->patients_ = (nightround_patient_ *)calloc(NIGHTROUND_MAX_SUBJECTS_, sizeof *monitor->patients_);
    if (session->subject_ && !monitor->patients_) { /* it must not pass for a first visit */
        session->subject_ = 0;
        nightround_release_(session, NIGHTROUND_FULL_);
    }
    if (!nightround_finish_(session, session->connection_) && /* the daemon may have started, or restarted, since */
        !nightround_finish_(session, nightround_connect_(monitor, session->greeting_, session->greeting_size_))) {
        monitor->dropped_++;
        monitor->unreported_ += nightround_visits_(session);
    }
    nightround_leave_(monitor);
    nightround_release_(session, 0);
    session->monitor_ = NULL;
    nightround_restore_(caller);
}

/* Holds the verifiers back outside a session: call with 1 before the work and 0 after it. Holds nest. */
static inline void nightround_busy(nightround_monitor *monitor, int busy) {
    nightround_caller_ caller = nightround_save_();
    nightround_enter_(monitor);
    if (busy) monitor->holds_++;
    else if (monitor->holds_) monitor->holds_--;
    nightround_leave_(monitor);
    nightround_restore_(caller);
}

/* How many sessions this process could not hand to the daemon. */
static inline uint64_t nightround_dropped(nightround_monitor *monitor) {
    nightround_caller_ caller = nightround_save_();
    nightround_enter_(monitor);
    uint64_t dropped = monitor->dropped_;
    nightround_leave_(monitor);
    nightround_restore_(caller);
    return dropped;
}

/* Closes the monitor's descriptors. Sessions that were handed over still arrive. */
static inline void nightround_destroy(nightround_monitor *monitor) {
    nightround_caller_ caller = nightround_save_();
    nightround_enter_(monitor);
    while (monitor->delivery_count_) {
        close(monitor->deliveries_[--monitor->delivery_count_].descriptor);
        nightround_close_file_(monitor->deliveries_[monitor->delivery_count_].file);
    }
    while (monitor->spare_count_) nightround_close_file_(monitor->spares_[--monitor->spare_count_]);
    free(monitor->patients_);
    monitor->holds_ = 0;
    nightround_leave_(monitor);
    pthread_mutex_destroy(&monitor->lock_);
    nightround_restore_(caller);
}

#else /* No daemon runs here, but the application still builds. */

typedef struct { uint64_t memory_limit, dropped_; } nightround_monitor;
typedef struct { char unused_; } nightround_session;
#define nightround_init(monitor, socket_path) ((void)(socket_path), (void)((monitor)->dropped_ = 0))
#define nightround_open(session, monitor, group, test) \
    ((void)(session), (void)(group), (void)(test), (void)(monitor)->dropped_++)
#define nightround_set_subject(session, subject) ((void)(session), (void)(subject))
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
    template <class Text> Session(Monitor &, const char *, Text *) = delete; /* a subject would be taken as `test` */
    Session(Session &&) = delete;
    ~Session() { nightround_close(this); }
    void set_subject(const char *subject) noexcept { nightround_set_subject(this, subject); }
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
