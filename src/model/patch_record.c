#include "model/patch_record.h"

#include <stdlib.h>

#include "base/json.h"

// New members leave the format as it is. A change of meaning raises it.
enum { FORMAT = 1 };

json_t *cw_patch_record_json(const cw_patch_record *record)
{
    json_t *json = json_object();
    cw_json_set_number(json, "format", FORMAT);
    cw_json_set_string(json, "cuwhy", record->version);
    cw_json_set_string(json, "original_sha256", record->original);
    cw_json_set_number(json, "sm", record->sm);
    cw_json_set_number(json, "modules", record->modules);
    cw_json_set_number(json, "translated", record->translated);
    cw_json_set_string(json, "compilers", record->compilers);
    cw_json_set_flag(json, "pruned", record->pruned);
    cw_json_set_number(json, "left_out", record->left_out);
    if (record->unlisted)
        cw_json_set_number(json, "unlisted", record->unlisted);
    cw_json_set_strings(json, "kernels", record->kernels);
    return json;
}

const char *cw_patch_record_line(cw_arena *arena, const cw_patch_record *record)
{
    json_t *json = cw_patch_record_json(record);
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(json);
    if (!text)
        cw_out_of_memory();
    const char *line = cw_format(arena, "//%s", text);
    free(text);
    return line;
}

void cw_patch_records_parse(cw_arena *arena, const char *text, cw_patch_records *records)
{
    cw_strings lines = cw_split(arena, text, '\n');
    CW_EACH(line, lines) {
        json_t *json = cw_starts_with(*line, "//{") ? json_loads(*line + 2, 0, NULL) : NULL, *name;
        cw_patch_record record = {.version = cw_json_get_string(arena, json, "cuwhy"),
                                  .original = cw_json_get_string(arena, json, "original_sha256"),
                                  .sm = cw_json_get_number(json, "sm", CW_UNKNOWN),
                                  .modules = cw_json_get_number(json, "modules", 0),
                                  .translated = cw_json_get_number(json, "translated", 0),
                                  .compilers = cw_json_get_string(arena, json, "compilers"),
                                  .pruned = json_is_true(json_object_get(json, "pruned")),
                                  .left_out = cw_json_get_number(json, "left_out", 0),
                                  .unlisted = cw_json_get_number(json, "unlisted", 0),
                                  .line = *line};
        size_t index;
        json_array_foreach(json_object_get(json, "kernels"), index, name)
            if (json_is_string(name))
                CW_PUSH(arena, record.kernels, cw_strdup(arena, json_string_value(name)));
        if (cw_json_get_number(json, "format", 0) == FORMAT && record.version && record.original &&
            record.sm >= 10 && record.sm <= 999)
            CW_PUSH(arena, *records, record);
        json_decref(json);
    }
}
