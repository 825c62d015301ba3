#include "fix/fix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "fix/channel.h"
#include "fix/summary.h"
#include "fix/variables.h"
#include "os/system.h"

typedef struct {
    int server; // the pid of `cuwhy repair`
    FILE *outcomes;
    cw_repair_outcomes changes; // of our own environment, which the command inherits
    bool as_built;
} session;

static _Noreturn void become_server(const char *program, int listener, int outcomes)
{
    // Any signal may reach the whole group, and the command may well survive it.
    for (int number = 1; number <= SIGRTMAX; number++)
        if (!cw_signal_is_crash(number) && !cw_signal_is_job_control(number))
            signal(number, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Copied first, in case that one of them has the number of a stream that was closed.
    listener = fcntl(listener, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    outcomes = fcntl(outcomes, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (dup2(listener, STDIN_FILENO) >= 0 && dup2(outcomes, STDOUT_FILENO) >= 0)
        execl(program, program, "repair", (char *)NULL);
    perror("cuwhy: cannot start repairs");
    _exit(CW_EXIT_USAGE);
}

// Adds what the command needs to `variables`.
static bool start(cw_arena *arena, session *fix, cw_strings *variables, cw_error *error)
{
    const char *program = cw_own_path(arena), *socket_name = NULL;
    if (!program)
        return cw_fail(error, "--fix cannot find the cuwhy program; is /proc mounted?");
    fix->changes = cw_correct_given_variables(arena, program);
    fix->outcomes = tmpfile();
    if (!fix->outcomes) // that needs a /tmp that can be written
        fix->outcomes = fdopen((int)syscall(SYS_memfd_create, "outcomes", 0), "r");
    if (!fix->outcomes)
        return cw_fail(error, "--fix cannot make a temporary file: %s", strerror(errno));
    fcntl(fileno(fix->outcomes), F_SETFL, O_APPEND);
    fcntl(fileno(fix->outcomes), F_SETFD, FD_CLOEXEC);
    int listener = cw_channel_listen(arena, &socket_name, error);
    if (listener < 0)
        return false;
    fix->server = fork();
    if (fix->server == 0)
        become_server(program, listener, fileno(fix->outcomes));
    int cause = errno;
    close(listener);
    CW_PUSH(arena, *variables, cw_format(arena, CW_REPAIR_SOCKET_VARIABLE "=%s", socket_name));
    return fix->server > 0 || cw_fail(error, "--fix cannot start a process: %s", strerror(cause));
}

// Adds what has been repaired and refused so far.
static void conclude(const void *context, const cw_trace *trace, cw_report *report)
{
    const session *fix = context;
    cw_arena *arena = report->facts->arena;
    cw_repair_outcomes outcomes = {0};
    CW_EACH(change, fix->changes)
        CW_PUSH(arena, outcomes, *change);
    // Ranks and repeated loads tell the same again.
    cw_map seen = {0};
    cw_strings lines = cw_run_file_lines(arena, fileno(fix->outcomes));
    CW_EACH(line, lines) {
        cw_repair_outcome outcome;
        if (cw_map_add(arena, &seen, *line) && cw_repair_outcome_parse(arena, cw_slice_of(*line), &outcome))
            CW_PUSH(arena, outcomes, outcome);
    }
    cw_report_repairs(report, trace, outcomes, fix->as_built);
}

bool cw_fix_run(cw_arena *arena, cw_run_request request, cw_run *run, cw_error *error)
{
    session fix = {.as_built = request.as_built};
    request.amend = conclude;
    request.context = &fix;
    bool ran = start(arena, &fix, &request.variables, error) && cw_trace_run(arena, request, run, error);
    if (fix.server > 0 && kill(fix.server, SIGKILL) == 0)
        waitpid(fix.server, NULL, 0);
    if (fix.outcomes)
        fclose(fix.outcomes);
    return ran;
}
