#include "fix/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "wire/digest.h"

typedef struct {
    int connection;
    uint32_t index;
} remote_part;

int cw_channel_listen(cw_arena *arena, const char **name, cw_error *error)
{
    // Bound to no name, a socket gets a free abstract one (unix(7), "Autobind feature").
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 && !bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) &&
        !listen(listener, SOMAXCONN) &&
        !getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1})) {
        *name = cw_strdup(arena, address.sun_path + 1);
        return listener;
    }
    cw_fail(error, "cannot open a local socket: %s", strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

// A call moves less than was asked for if the process is stopped and continued meanwhile.
static bool transfer(int connection, void *bytes, size_t size, bool outward)
{
    for (char *at = bytes; size;) {
        ssize_t moved = outward ? send(connection, at, size, MSG_NOSIGNAL) : recv(connection, at, size, 0);
        if (moved <= 0 && (moved == 0 || errno != EINTR))
            return false;
        at += CW_MAX(moved, 0);
        size -= (size_t)CW_MAX(moved, 0);
    }
    return true;
}

static bool give_order(int connection, cw_repair_order order)
{
    return transfer(connection, &order, sizeof order, true);
}

static bool fetch(void *context, uint64_t offset, void *buffer, size_t size)
{
    const remote_part *part = context;
    return give_order(part->connection,
                      (cw_repair_order){CW_ORDER_SEND, part->index, offset, .size = size}) &&
           transfer(part->connection, buffer, size, false);
}

const char *cw_channel_digest(cw_arena *arena, const cw_source *part, uint64_t offset, uint64_t size)
{
    const remote_part *remote = part->context;
    cw_digest digest;
    if (part->read == fetch) {
        if (!give_order(remote->connection, (cw_repair_order){CW_ORDER_DIGEST, remote->index,
                                                              part->start + offset, .size = size}) ||
            !transfer(remote->connection, &digest, sizeof digest, false))
            return NULL;
    } else {
        const uint8_t *bytes = cw_read_copy(arena, part, offset, size, INT32_MAX);
        if (!bytes)
            return NULL;
        digest = cw_digest_of(bytes, size);
    }
    return cw_format(arena, "%" PRIx64 " %" PRIx64, digest.high64, digest.low64);
}

static bool read_strings(cw_arena *arena, cw_channel *channel)
{
    size_t size = channel->request.strings_size;
    char *strings = cw_alloc(arena, size + 1);
    if (!transfer(channel->connection, strings, size, false))
        return false;
    for (const char *at = strings; at < strings + size; at += strlen(at) + 1) {
        if (*at == CW_TAG_OWNER)
            channel->owner = at + 1;
        else if (*at == CW_TAG_CALLER)
            channel->caller = at + 1;
        else if (*at == CW_TAG_KERNEL)
            channel->kernel = at + 1;
        else if (*at == CW_TAG_DRIVER)
            channel->driver = at + 1;
        else if (*at == CW_TAG_VARIABLE)
            CW_PUSH(arena, channel->variables, at + 1);
        else if (*at == CW_TAG_OBJECT)
            CW_PUSH(arena, channel->objects, at + 1);
    }
    return true;
}

bool cw_channel_open(cw_arena *arena, int connection, cw_channel *channel)
{
    *channel = (cw_channel){.connection = connection, .driver = "libcuda.so.1"};
    cw_repair_request *request = &channel->request;
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.uid != geteuid() || !transfer(connection, request, sizeof *request, false) ||
        request->part_count > CW_REPAIR_MOST_PARTS || request->strings_size > CW_REPAIR_MOST_STRINGS ||
        request->device_count > CW_RECORD_DEVICES)
        return false;
    for (uint32_t i = 0; i < request->device_count; i++)
        request->devices[i].name[sizeof request->devices[i].name - 1] = '\0';
    for (uint32_t i = 0; i < request->part_count; i++) {
        remote_part *part = CW_NEW(arena, remote_part);
        *part = (remote_part){connection, i};
        cw_source source = {.read = fetch, .context = part};
        if (!transfer(connection, &source.size, sizeof source.size, false))
            return false;
        CW_PUSH(arena, channel->parts, source);
    }
    return read_strings(arena, channel);
}

void cw_channel_leave(const cw_channel *channel, enum cw_repair_verb how)
{
    give_order(channel->connection, (cw_repair_order){.verb = how});
}

void cw_channel_report(const cw_channel *channel, int sm)
{
    give_order(channel->connection, (cw_repair_order){CW_ORDER_LEAVE, .built_for = (uint32_t)sm});
}

int cw_channel_replace(const cw_channel *channel, cw_slice replacement, cw_slice stubs, int built_for)
{
    int32_t result;
    int connection = channel->connection;
    cw_repair_order order = {CW_ORDER_REPLACE, .size = replacement.size, .built_for = (uint32_t)built_for,
                             .stubs_size = (uint32_t)stubs.size};
    bool answered = give_order(connection, order) &&
                    transfer(connection, (void *)replacement.data, replacement.size, true) &&
                    transfer(connection, (void *)stubs.data, stubs.size, true) &&
                    transfer(connection, &result, sizeof result, false);
    return answered ? result : -1;
}
