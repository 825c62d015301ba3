#include "repair/outcome.h"

#include <stdlib.h>

#include "base/json.h"

#define EACH_STRING(each)                                                                                    \
    each(compiler) each(refusal) each(key) each(file) each(gpu_name) each(variable) each(before) each(after) \
        each(why) each(kernel)
#define EACH_NUMBER(each)                                                                                    \
    each(source.sm) each(source.suffix) each(source.ptx) each(target.sm) each(target.suffix)                 \
        each(target.ptx) each(lost_count) each(dynamic_shared) each(needlessly_linked) each(sm) each(cached) \
            each(milliseconds) each(toolkit) each(translated) each(kernel_count) each(by_nvidia)             \
                each(source.kind) each(deferred_count) each(hollow) each(reported_sm)

const char *cw_repair_outcome_line(cw_arena *arena, const cw_repair_outcome *outcome)
{
    json_t *json = json_object();
#define PUT(field)                                                                                           \
    if (outcome->field)                                                                                      \
        json_object_set_new(json, #field, cw_json_string(outcome->field));
    EACH_STRING(PUT)
#undef PUT
#define PUT(field) cw_json_set_number(json, #field, (int64_t)outcome->field);
    EACH_NUMBER(PUT)
    json_t *lost = cw_json_add_array(json, "lost");
    CW_EACH(kernel, outcome->lost) {
        json_t *item = cw_json_append_object(lost);
        cw_json_set_string(item, "name", kernel->name);
        cw_json_set_string(item, "reason", kernel->reason);
    }
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        cw_out_of_memory();
    const char *line = cw_format(arena, "%s\n", text);
    free(text);
    return line;
}

bool cw_repair_outcome_parse(cw_arena *arena, cw_slice line, cw_repair_outcome *outcome)
{
    json_t *json = json_loadb(line.data, line.size, 0, NULL), *item;
    *outcome = (cw_repair_outcome){.target.kind = CW_PTX};
#define GET(field) outcome->field = cw_json_get_string(arena, json, #field);
    EACH_STRING(GET)
#undef GET
#define GET(field) outcome->field = (__typeof__(outcome->field))cw_json_get_number(json, #field, 0);
    EACH_NUMBER(GET)
    size_t index;
    json_array_foreach(json_object_get(json, "lost"), index, item) {
        cw_lost_kernel kernel = {cw_json_get_string(arena, item, "name"),
                                 cw_json_get_string(arena, item, "reason")};
        if (kernel.name && kernel.reason)
            CW_PUSH(arena, outcome->lost, kernel);
    }
    bool whole = json_is_object(json);
    json_decref(json);
    return whole;
}
