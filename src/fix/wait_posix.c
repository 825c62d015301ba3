#include "fix/wait.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/map.h"
#include "format/fatbin.h"
#include "os/file.h"
#include "os/memory.h"
#include "os/pool.h"
#include "os/system.h"
#include "report/progress.h"
#include "scan/scan.h"

enum { FIRST_WORD_MS = 2000, NEXT_WORD_MS = 15000, WATCH_MS = 250, REAP_MS = 10, FIRST_BAR_MS = 500 };
enum { FIRST_LAZY_RUNTIME = CW_VERSION(11, 7) };
#define MEMORY_PER_COMPILER (UINT64_C(2) << 30)

typedef struct {
    int connection;
    cw_board *board;
    const char *subject;
    int64_t start;
} watch;

static int64_t milliseconds(void)
{
    return (int64_t)(cw_now() * 1000);
}

static watch start_watch(cw_arena *arena, const cw_channel *channel, cw_board *board, int sm)
{
    const char *owner = channel->owner ? cw_printable(arena, cw_basename(channel->owner)) : "PTX";
    watch started = {channel->connection, board, cw_format(arena, "%s for sm_%d", owner, sm), milliseconds()};
    atomic_compare_exchange_strong(&board->next_word, &(int64_t){0}, started.start + FIRST_WORD_MS);
    return started;
}

// Returns whether it is this worker's turn to say something.
static bool pause_for(const watch *what, int duration)
{
    if (poll(&(struct pollfd){.fd = what->connection, .events = POLLRDHUP}, 1, duration) > 0) {
        cw_end_progress();
        _exit(0);
    }
    int64_t due = what->board->next_word, now = milliseconds();
    return now >= due && atomic_compare_exchange_strong(&what->board->next_word, &due, now + NEXT_WORD_MS);
}

static int seconds_of(const watch *what)
{
    return (int)((milliseconds() - what->start) / 1000);
}

static _Noreturn void *keep_telling(void *context)
{
    const watch *what = context;
    for (;;)
        if (pause_for(what, WATCH_MS))
            dprintf(STDERR_FILENO, "cuwhy: compiling %s (step %u of this run, %d s so far)\n", what->subject,
                    what->board->compilations, seconds_of(what));
}

void cw_watch_compilation(cw_arena *arena, const cw_channel *channel, cw_board *board, int sm)
{
    static watch what;
    board->compilations++;
    if (what.subject)
        return;
    what = start_watch(arena, channel, board, sm);
    pthread_t thread;
    pthread_create(&thread, NULL, keep_telling, &what);
}

// Whether the file was on the board. With `add`, it is from now on.
static bool is_on_board(const char *path, cw_board *board, bool add)
{
    uint64_t hash = cw_hash(path, strlen(path)) | 1;
    for (size_t i = 0; i < CW_COUNT(board->files_ahead); i++) {
        uint64_t seen = 0;
        if (atomic_compare_exchange_strong(&board->files_ahead[i], &seen, add ? hash : 0) || seen == hash)
            return seen == hash;
    }
    return add;
}

bool cw_was_compiled_ahead(const cw_channel *channel, cw_board *board)
{
    return channel->owner && is_on_board(channel->owner, board, false);
}

typedef struct {
    cw_repair_module module;
    uint64_t size; // stands for the time that it takes
    pid_t worker;
} job;
typedef CW_VEC(job) job_list;

static int largest_first(const void *a, const void *b)
{
    uint64_t left = ((const job *)a)->size, right = ((const job *)b)->size;
    return (left < right) - (left > right);
}

// Only the program knows the inputs of a device link, so that waits for its load.
static job_list find_jobs(cw_arena *arena, const cw_artifact *artifact, const cw_source *file, int sm,
                          const cw_driver *driver)
{
    job_list jobs = {0};
    CW_EACH(module, artifact->modules) {
        cw_fatbin fatbin;
        if (module->place != CW_REGISTERED || module->linked ||
            !cw_fatbin_open(&fatbin, file, module->offset))
            continue;
        cw_source container = cw_source_part(file, module->offset, fatbin.end - module->offset);
        job found = {.size = container.size};
        if (cw_repair_open(arena, &container, 1, artifact->path, &found.module) &&
            cw_repair_is_worth_trying(&found.module, sm, driver))
            CW_PUSH(arena, jobs, found);
    }
    CW_SORT(jobs, largest_first);
    return jobs;
}

static size_t most_workers(cw_arena *arena)
{
    uint64_t memory = cw_usable_memory(arena);
    uint64_t processors = (uint64_t)CW_MIN(cw_processor_count(), CW_MOST_THREADS);
    return (size_t)CW_MAX(CW_MIN(memory / MEMORY_PER_COMPILER, processors), 1U);
}

// What goes wrong here is not told: it happens again when the module is loaded.
static pid_t start_job(cw_arena *arena, const job *next, cw_repair_gpus gpus,
                       const cw_repair_setting *setting)
{
    pid_t worker = fork();
    if (worker != 0)
        return worker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (freopen("/dev/null", "w", stdout))
        cw_repair(arena, &next->module, gpus, setting);
    _exit(0);
}

static void run_jobs(cw_arena *arena, const watch *what, job_list jobs, cw_repair_gpus gpus,
                     const cw_repair_setting *setting)
{
    uint64_t bytes = 0, bytes_done = 0;
    CW_EACH(each, jobs)
        bytes += each->size;
    bool on_terminal = cw_is_terminal(stderr);
    int64_t next_bar = what->start + FIRST_BAR_MS;
    for (size_t started = 0, done = 0, most = most_workers(arena); done < jobs.count;) {
        for (; started < jobs.count && started - done < most; started++)
            jobs.items[started].worker = start_job(arena, &jobs.items[started], gpus, setting);
        if (pause_for(what, REAP_MS) && !on_terminal)
            dprintf(STDERR_FILENO, "cuwhy: compiling %s (%zu of %zu modules done, %d s so far)\n",
                    what->subject, done, jobs.count, seconds_of(what));
        for (job *each = jobs.items; each < jobs.items + started; each++) {
            if (each->worker < 0 || (each->worker && waitpid(each->worker, NULL, WNOHANG) != 0)) {
                each->worker = 0;
                done++;
                bytes_done += each->size;
            }
        }
        if (on_terminal && milliseconds() >= next_bar) {
            next_bar = milliseconds() + WATCH_MS;
            cw_show_progress(bytes_done, bytes, "%zu/%zu, %d s: %s", done, jobs.count, seconds_of(what),
                             what->subject);
        }
    }
    cw_end_progress();
}

// The file, if its runtime loads every module at the start.
static const cw_artifact *read_eager_file(cw_arena *arena, const cw_channel *channel)
{
    if (channel->request.lazy && !channel->request.old_runtime)
        return NULL;
    cw_case facts = {.arena = arena};
    const char *path = channel->owner;
    cw_scan(&facts, (cw_strings){&path, 1, 1}, &(cw_scan_options){.mapped = true});
    const cw_artifact *file = facts.artifacts.count ? facts.artifacts.items[0] : NULL;
    if (!file || !channel->request.lazy)
        return file;
    // All runtimes of CUDA 11 have one soname, so there the compiler's version stands in.
    bool is_before_11 = file->runtime != CW_UNKNOWN && file->runtime < CW_VERSION(11, 0);
    return is_before_11 || cw_artifact_toolkit(file) < FIRST_LAZY_RUNTIME ? file : NULL;
}

void cw_compile_ahead(cw_arena *arena, const cw_channel *channel, cw_board *board, cw_repair_gpus gpus,
                      cw_repair_setting setting)
{
    if (!channel->owner || !setting.cache.folder || cw_was_compiled_ahead(channel, board))
        return;
    const cw_artifact *artifact = read_eager_file(arena, channel);
    cw_file file;
    cw_error ignored;
    if (!artifact || !cw_file_open(&file, channel->owner, &ignored))
        return;
    cw_source source = cw_file_source(&file);
    job_list jobs = find_jobs(arena, artifact, &source, gpus.items[0].sm, &setting.driver);
    if (jobs.count > 1 && !is_on_board(channel->owner, board, true)) {
        watch what = start_watch(arena, channel, board, gpus.items[0].sm);
        setting.compiling = NULL;
        run_jobs(arena, &what, jobs, gpus, &setting);
    }
    cw_file_close(&file);
}
