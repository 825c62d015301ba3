#include "shim/repair_client.h"

#include "shim/driver.h"
#include "shim/journal.h"
#include "wire/digest.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;

static void read_address(void)
{
    const char *name = getenv(CW_REPAIR_SOCKET_VARIABLE);
    size_t size = name ? strlen(name) : 0;
    if (!size || size >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path + 1, name, size);
    address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size);
}

// Also a constructor, since the program may clear its environment.
__attribute__((constructor)) static void read_address_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_address);
}

bool cw_shim_repair_is_on(void)
{
    read_address_once();
    return address_size != 0;
}

bool cw_shim_describe_machine(cw_repair_request *request)
{
    static cw_repair_request *known;
    const cw_repair_request *earlier = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (earlier) {
        *request = *earlier;
        return true;
    }
    *request = (cw_repair_request){.driver_version = cw_shim_driver_version(),
                                   .lazy = cw_shim_driver_is_lazy(),
                                   .as_built = CW_SHIM_AS_BUILT};
    request->device_count = cw_shim_driver_devices(request->devices);
    cw_repair_request *copy = request->device_count ? malloc(sizeof *copy) : NULL;
    if (copy && !__sync_bool_compare_and_swap(&known, NULL, memcpy(copy, request, sizeof *copy)))
        free(copy);
    return request->device_count != 0;
}

// A library is loaded for every device, but an idle display GPU of another kind must not set off a repair.
void cw_shim_describe_use(cw_repair_request *request, bool is_library)
{
    const cw_record_device *devices = request->devices;
    bool mixed = false;
    for (uint32_t i = 1; i < request->device_count; i++)
        mixed |= devices[i].major != devices[0].major || devices[i].minor != devices[0].minor;
    int current = mixed ? cw_shim_driver_current().device : 0;
    for (uint32_t i = 0; i < request->device_count; i++)
        if ((int)i == current || (mixed && is_library && cw_shim_driver_primary_is_active((int)i)))
            request->devices_in_use |= 1U << i;
    if (!request->devices_in_use)
        request->devices_in_use = 1;
    if (!is_library) {
        request->devices[0] = devices[__builtin_ctz(request->devices_in_use)];
        request->device_count = request->devices_in_use = 1;
    }
}

static int open_connection(void)
{
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), failed;
    if (connection < 0)
        return -1;
    do
        failed = connect(connection, (const struct sockaddr *)&address, address_size);
    while (failed && errno == EINTR);
    struct ucred peer;
    if (!failed && !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
        peer.uid == geteuid())
        return connection;
    close(connection);
    return -1;
}

static bool put(int connection, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = send(connection, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (moved < 0 && errno != EINTR)
            return false;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

static bool get(int connection, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = recv(connection, (char *)bytes + done, size - done, 0);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return false;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

typedef struct {
    char *data;
    size_t size;
} strings;

static void add(strings *out, enum cw_repair_tag tag, const char *text)
{
    size_t size = strlen(text) + 2;
    if (size > CW_REPAIR_MOST_STRINGS - out->size)
        return;
    out->data[out->size] = (char)tag;
    memcpy(out->data + out->size + 1, text, size - 1);
    out->size += size;
}

// The other end has another working folder, and another /proc/self.
static void add_path(strings *out, enum cw_repair_tag tag, const char *path)
{
    char *whole = *path == '/' ? NULL : realpath(*path ? path : "/proc/self/exe", NULL);
    if (whole || *path == '/')
        add(out, tag, whole ? whole : path);
    free(whole);
}

static void add_objects(strings *out)
{
    cw_shim_lock();
    const cw_record *record = cw_shim_journal();
    for (uint32_t i = 0; record && i < record->header.object_count; i++)
        if (record->paths[record->objects[i].path])
            add(out, CW_TAG_OBJECT, record->paths + record->objects[i].path);
    cw_shim_unlock();
}

// What decides which driver, GPUs and compilers the process sees.
static bool is_relevant(const char *variable)
{
    static const char *const starts[] = {"CUDA_", "PATH=", "LD_LIBRARY_PATH=", "CONDA_PREFIX="};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool put_request(int connection, const cw_shim_question *question)
{
    cw_repair_request request = question->request;
    strings out = {malloc(CW_REPAIR_MOST_STRINGS), 0};
    if (!out.data)
        return false;
    Dl_info driver;
    void *symbol = cw_shim_driver_symbol("cuDeviceGetAttribute");
    if (symbol && dladdr(symbol, &driver) && driver.dli_fname)
        add_path(&out, CW_TAG_DRIVER, driver.dli_fname);
    if (question->owner)
        add_path(&out, CW_TAG_OWNER, question->owner);
    if (question->caller)
        add_path(&out, CW_TAG_CALLER, question->caller);
    if (question->kernel)
        add(&out, CW_TAG_KERNEL, question->kernel);
    for (char **variable = environ; variable && *variable; variable++)
        if (is_relevant(*variable))
            add(&out, CW_TAG_VARIABLE, *variable);
    add_objects(&out);

    request.strings_size = (uint32_t)out.size;
    bool sent = put(connection, &request, sizeof request);
    for (uint32_t i = 0; sent && i < request.part_count; i++)
        sent = put(connection, &question->parts[i].size, sizeof question->parts[i].size);
    sent = sent && put(connection, out.data, out.size);
    free(out.data);
    return sent;
}

static bool put_range(int connection, const cw_shim_question *question, cw_repair_order order)
{
    const cw_shim_part *part =
        order.part < question->request.part_count ? &question->parts[order.part] : NULL;
    if (!part || order.offset > part->size || order.size > part->size - order.offset)
        return false;
    if (order.verb == CW_ORDER_SEND)
        return put(connection, part->start + order.offset, order.size);
    cw_digest digest = cw_digest_of(part->start + order.offset, order.size);
    return put(connection, &digest, sizeof digest);
}

static void obey(cw_shim_answer *answer, const cw_shim_question *question)
{
    int connection = answer->connection;
    cw_repair_order order;
    for (;;) {
        if (!get(connection, &order, sizeof order))
            return;
        if (order.verb != CW_ORDER_SEND && order.verb != CW_ORDER_DIGEST)
            break;
        if (!put_range(connection, question, order))
            return;
    }
    answer->built_for = (int)order.built_for;
    if (order.verb != CW_ORDER_REPLACE) {
        answer->verb = order.verb;
        return;
    }
    char *bytes = order.size < SSIZE_MAX ? malloc(order.size + order.stubs_size + 2) : NULL;
    char *stubs = bytes ? bytes + order.size + 1 : NULL;
    if (!bytes || !get(connection, bytes, order.size) || !get(connection, stubs, order.stubs_size)) {
        free(bytes);
        return;
    }
    bytes[order.size] = stubs[order.stubs_size] = '\0';
    *answer = (cw_shim_answer){CW_ORDER_REPLACE,  bytes, order.size,      connection,
                               answer->built_for, stubs, order.stubs_size};
}

// No driver call is a cancellation point, so the program does not expect one here.
cw_shim_answer cw_shim_repair_ask(const cw_shim_question *question)
{
    int error = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    cw_shim_answer answer = {.verb = CW_ORDER_LEAVE, .connection = open_connection()};
    if (answer.connection >= 0 && put_request(answer.connection, question))
        obey(&answer, question);
    if (answer.connection >= 0 && !answer.replacement)
        close(answer.connection);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
    return answer;
}

void cw_shim_repair_confirm(const cw_shim_answer *answer, int32_t result)
{
    int error = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    // The close says that the repair is on record, so the program may now end at any time.
    if (put(answer->connection, &result, sizeof result))
        get(answer->connection, &result, 1);
    close(answer->connection);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
}
