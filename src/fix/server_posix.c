// The child process of `run --fix`, which answers the shim. Standard input is a listening socket, and
// standard output gets a line for each outcome.
//
// Questions are answered by forked workers, so ranks do not wait for each other. A worker goes on to the next
// question until it has compiled something. So a warm start needs few forks, while a compiler's crash or
// memory ends with its worker, and the driver is never loaded before a fork.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/escape.h"
#include "fix/answer.h"
#include "fix/fix.h"
#include "fix/variables.h"
#include "os/system.h"

// An idle worker has a head start on each question. Only one that nobody takes gets a new worker.
enum { HEAD_START_MICROSECONDS = 1000, IDLE_MS = 5000 };

// One write, so that the lines of several workers do not mix.
static void tell(cw_arena *arena, const cw_repair_outcome *outcome)
{
    const char *line = cw_repair_outcome_line(arena, outcome);
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        perror("cuwhy: cannot record a repair");
}

// In a copy of the list, which leaves the worker's own as it was.
static void take_on_variables(cw_arena *arena, cw_strings variables)
{
    cw_strings copy = {0};
    for (char **variable = environ; *variable; variable++)
        CW_PUSH(arena, copy, *variable);
    CW_PUSH(arena, copy, NULL);
    environ = (char **)copy.items;
    for (size_t i = 0; i < CW_VARIABLE_COUNT; i++)
        cw_unsetenv(cw_variable_names[i]);
    CW_EACH(variable, variables)
        putenv((char *)*variable);
}

static void answer_start(cw_arena *arena, const cw_channel *channel)
{
    cw_repair_outcomes changes = cw_correct_process_variables(arena, cw_own_path(arena), channel->objects);
    cw_text settings = {.arena = arena};
    CW_EACH(change, changes) {
        cw_text_addf(&settings, "%s%s%s", change->variable, change->after ? "=" : "",
                     change->after ? change->after : "");
        cw_text_add_bytes(&settings, "", 1);
        tell(arena, change);
    }
    if (changes.count)
        cw_channel_replace(channel, (cw_slice){settings.data, settings.size}, (cw_slice){0}, 0);
    else
        cw_channel_leave(channel, CW_ORDER_LEAVE);
}

static const char *crash_line;

static void tell_of_crash(int number)
{
    _exit(write(STDOUT_FILENO, crash_line, strlen(crash_line)) < 0 ? 1 : 128 + number);
}

static void on_crash(void (*handler)(int))
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    for (size_t i = 0; i < CW_COUNT(faults); i++)
        signal(faults[i], handler);
}

static void answer_about_code(cw_repair_desk *desk)
{
    const cw_channel *channel = desk->channel;
    const cw_record_device *device = channel->request.devices;
    crash_line =
        cw_repair_outcome_line(desk->arena, &(cw_repair_outcome){.refusal = "the compiler crashed",
                                                                 .file = channel->owner,
                                                                 .kernel = channel->kernel,
                                                                 .gpu_name = device->name,
                                                                 .sm = device->major * 10 + device->minor});
    on_crash(tell_of_crash);
    if (channel->request.question == CW_ASK_LINK)
        cw_answer_link(desk);
    else if (channel->request.question == CW_ASK_KERNEL)
        cw_answer_kernel(desk);
    else
        cw_answer_load(desk);
    on_crash(SIG_DFL);
}

// Returns whether the process is fit for another question.
static bool answer(int connection, cw_cache cache, cw_board *board)
{
    cw_arena arena = {0};
    cw_channel channel;
    cw_repair_desk desk = {&arena, &channel, cache, board, .tell = tell};
    char **own_variables = environ;
    if (cw_channel_open(&arena, connection, &channel)) {
        take_on_variables(&arena, channel.variables);
        if (channel.request.question == CW_ASK_START)
            answer_start(&arena, &channel);
        else if (channel.request.question == CW_ASK_CAPABILITY)
            cw_answer_capability(&desk);
        else
            answer_about_code(&desk);
    }
    shutdown(connection, SHUT_RDWR);
    if (desk.has_compiled)
        return false;
    close(connection);
    environ = own_variables;
    cw_arena_free(&arena);
    return true;
}

static bool is_asked(int listener, int milliseconds)
{
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, milliseconds) > 0;
}

static _Noreturn void work(int connection, cw_cache cache, cw_board *board)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_DFL);
    // Were a compiler to inherit the listener and outlive the server, a program could connect and wait for
    // ever.
    int listener = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (!freopen("/dev/null", "r", stdin))
        _exit(0);
    while ((connection < 0 || answer(connection, cache, board)) && listener >= 0 &&
           is_asked(listener, IDLE_MS))
        connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    _exit(0);
}

void cw_fix_serve(cw_arena *arena, cw_error *error)
{
    int listening = 0;
    getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    cw_board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!listening || board == MAP_FAILED) {
        cw_fail(error, "repair is for cuwhy's own use; see `cuwhy run --fix`");
        return;
    }
    cw_cache cache;
    if (!cw_cache_open(arena, &cache, error))
        fprintf(stderr, "cuwhy: repairs will not be cached: %s\n", cw_printable(arena, error->message));
    signal(SIGCHLD, SIG_IGN);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    for (;;) {
        if (is_asked(STDIN_FILENO, -1))
            usleep(HEAD_START_MICROSECONDS);
        int connection = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && errno != EINTR && errno != ECONNABORTED && errno != EAGAIN)
            break;
        if (connection >= 0 && fork() == 0)
            work(connection, cache, board);
        close(connection);
    }
    cw_fail(error, "repairs have stopped: %s", strerror(errno));
}
