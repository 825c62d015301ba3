#include "format/wrappers.h"

const cw_section *cw_wrapper_section(const cw_host *host)
{
    const cw_section *wrappers = NULL;
    bool has_code = false, has_inputs = false;
    CW_EACH(section, host->sections) {
        has_code |= section->role == CW_SECTION_FATBIN;
        has_inputs |= section->role == CW_SECTION_RELFATBIN;
        if (cw_starts_with(section->name, ".nvFatBi"))
            wrappers = section;
    }
    // The inputs of an object's link are other objects.
    return has_code && (has_inputs || host->kind == CW_OBJECT) ? wrappers : NULL;
}

// The container's offset in the host, or 0. An object has no addresses yet, and lld leaves pointers to the
// loader.
static uint64_t container_of(const cw_host *host, const cw_link_wrapper *wrapper)
{
    CW_EACH(section, host->sections)
        if (section->role == CW_SECTION_FATBIN && section->address &&
            wrapper->pointer - section->address < section->size)
            return section->offset + (wrapper->pointer - section->address);
    return 0;
}

bool cw_mark_link_results(const cw_sweep *sweep, const cw_host *host, uint64_t base, size_t first)
{
    const cw_section *section = cw_wrapper_section(host);
    uint64_t containers[CW_MOST_LINKS];
    size_t count = 0, registered = 0;
    bool located = true;
    CW_EACH(wrapper, sweep->links) {
        if (section && wrapper->offset - base - section->offset < section->size) {
            containers[count] = container_of(host, wrapper);
            located &= containers[count++] != 0;
        }
    }
    cw_module *modules = sweep->modules->items;
    for (size_t i = first; i < sweep->modules->count; i++)
        registered += modules[i].place == CW_REGISTERED;
    if (!count || sweep->links.count == CW_MOST_LINKS || (!located && registered > count))
        return false;
    for (size_t i = first; i < sweep->modules->count; i++) {
        modules[i].linked = !located && modules[i].place == CW_REGISTERED;
        for (size_t j = 0; located && j < count; j++)
            modules[i].linked |= modules[i].offset == base + containers[j];
    }
    return true;
}
