// The files that `run` writes for the user.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/json.h"
#include "trace/trace.h"

// Each rank holds a shared lock on the first byte while it runs, and locks the second to change the file.
enum { PRESENCE, WRITING };

// False only if someone else holds it: some file systems have no locks.
static bool lock(int file, int command, short type, off_t byte)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file, command, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool is_regular(int file)
{
    struct stat info;
    return fstat(file, &info) == 0 && S_ISREG(info.st_mode);
}

int cw_run_file_open(const char *path)
{
    struct stat info;
    bool special = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    int file = open(path, (special ? O_WRONLY : O_RDWR | O_CREAT) | O_CLOEXEC, 0666);
    if (file < 0 || special)
        return file;
    lock(file, F_OFD_SETLKW, F_WRLCK, WRITING);
    // With no other rank at work, what it holds is an earlier job's.
    if (lock(file, F_OFD_SETLK, F_WRLCK, PRESENCE) && ftruncate(file, 0) != 0) {
        close(file);
        return -1;
    }
    lock(file, F_OFD_SETLK, F_RDLCK, PRESENCE);
    lock(file, F_OFD_SETLK, F_UNLCK, WRITING);
    return file;
}

static json_t *document_of(const cw_run *run)
{
    json_t *document = cw_report_json(&run->report);
    json_t *summary = cw_json_add_object(document, "run");
    cw_json_set_number(summary, "status", run->end.status);
    cw_json_set_string(summary, "signal", run->trace.end.signal);
    cw_json_set_number(summary, "runs", run->runs);
    cw_json_set_number(summary, "failed_runs", cw_run_has_failed(run));
    cw_json_set_number(summary, "cuda_processes", (int64_t)run->trace.processes.count);
    cw_json_set_flag(summary, "incomplete", run->trace.incomplete || run->trace.unknown_table);
    return document;
}

static int gravity(const json_t *document)
{
    const json_t *findings = json_object_get(document, "findings"), *run = json_object_get(document, "run");
    const char *worst = json_string_value(json_object_get(json_array_get(findings, 0), "severity"));
    return 8 * cw_equal(worst, cw_severity_name(CW_ERROR)) +
           4 * (json_integer_value(json_object_get(run, "status")) != 0) + 2 * (worst != NULL) +
           (run != NULL);
}

static bool replace_text(int file, const char *text)
{
    return (!is_regular(file) || (ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0)) &&
           dprintf(file, "%s", text) >= 0;
}

bool cw_run_json_write(cw_arena *arena, const cw_run *run, int file)
{
    json_t *document = document_of(run), *present = NULL;
    if (is_regular(file)) {
        lock(file, F_OFD_SETLKW, F_WRLCK, WRITING);
        present = json_loadfd(file, 0, NULL);
    }
    bool outweighed = gravity(present) >= gravity(document);
    json_decref(present);
    const char *text = cw_json_dump(arena, document);
    bool written = outweighed || replace_text(file, text);
    return close(file) == 0 && written;
}

cw_strings cw_run_file_lines(cw_arena *arena, int file)
{
    cw_text all = {.arena = arena};
    char piece[16384];
    for (ssize_t got; (got = pread(file, piece, sizeof piece, (off_t)all.size)) > 0;)
        cw_text_add_bytes(&all, piece, (size_t)got);
    return cw_split(arena, cw_text_string(&all), '\n');
}

void cw_run_kernels_read(cw_arena *arena, cw_map *kernels, int file)
{
    cw_arena scratch = {0};
    cw_strings names = cw_run_file_lines(&scratch, file);
    CW_EACH(name, names)
        cw_map_add(arena, kernels, *name);
    cw_arena_free(&scratch);
}

bool cw_run_kernels_write(cw_arena *arena, cw_map *kernels, int file)
{
    if (is_regular(file)) {
        lock(file, F_OFD_SETLKW, F_WRLCK, WRITING);
        cw_run_kernels_read(arena, kernels, file);
    }
    cw_text text = {.arena = arena};
    cw_strings names = cw_map_keys(arena, kernels);
    CW_EACH(name, names)
        cw_text_addf(&text, "%s\n", *name);
    bool written = replace_text(file, cw_text_string(&text));
    return close(file) == 0 && written;
}
