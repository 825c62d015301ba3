#include "repair/rewrite.h"

#include <string.h>

#include "data/toolkits.h"

typedef struct {
    const char *at;
    size_t line;
} cursor;

static bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c == '.' || c == '%';
}

static void skip_blanks(cursor *in)
{
    for (bool in_comment = false; *in->at; in->at++) {
        const char *at = in->at;
        in->line += *at == '\n';
        if (at[0] == (in_comment ? '*' : '/') && at[1] == (in_comment ? '/' : '*')) {
            in_comment = !in_comment;
            in->at++;
        } else if (!in_comment && at[0] == '/' && at[1] == '/') {
            in->at += strcspn(at, "\n") - 1;
        } else if (!in_comment && (unsigned char)*at > ' ') {
            return;
        }
    }
}

// A word, a string or one other character; empty at the end.
static cw_slice next_token(cursor *in)
{
    skip_blanks(in);
    const char *start = in->at;
    if (*start == '"') {
        in->at += 1 + strcspn(start + 1, "\"\n");
        in->at += *in->at == '"';
    } else if (is_word_character(*start)) {
        // A dot starts a new directive even without a space, but not within a number.
        bool is_number = *start >= '0' && *start <= '9';
        do
            in->at++;
        while (is_word_character(*in->at) && (is_number || *in->at != '.'));
    } else {
        in->at += *start != '\0';
    }
    return (cw_slice){start, (size_t)(in->at - start)};
}

static bool read_preamble(const char *text, cw_slice *version, cw_slice *target)
{
    cursor in = {text, 1};
    char suffix;
    if (!cw_slice_is(next_token(&in), ".version"))
        return false;
    *version = next_token(&in);
    if (cw_parse_version(*version) == CW_UNKNOWN || !cw_slice_is(next_token(&in), ".target"))
        return false;
    *target = next_token(&in);
    return cw_parse_target(*target, &suffix) != CW_UNKNOWN;
}

bool cw_ptx_has_preamble(const char *text)
{
    cw_slice version, target;
    return read_preamble(text, &version, &target);
}

char *cw_ptx_retarget(cw_arena *arena, const char *text, const cw_image *target)
{
    cw_slice version, name;
    if (!read_preamble(text, &version, &name))
        return NULL;
    cw_text out = {.arena = arena};
    cw_text_add_bytes(&out, text, (size_t)(version.data - text));
    cw_text_add(&out, cw_version_text(arena, target->ptx));
    cw_text_add_bytes(&out, version.data + version.size, (size_t)(name.data - version.data) - version.size);
    cw_text_addf(&out, "sm_%d%.1s", target->sm, (char[]){target->suffix, 0});
    cw_text_add(&out, name.data + name.size);
    return out.data;
}

static bool is_name(cw_slice token)
{
    return is_word_character(*token.data) && *token.data != '.' && (*token.data < '0' || *token.data > '9');
}

// Reads ".align 4 .b8 name[4096]". Returns the alignment if it should be raised, else an empty slice.
static cw_slice low_alignment(cursor in)
{
    enum { WIDEST_LOAD = 16 };
    cw_slice tokens[8];
    for (size_t i = 0; i < CW_COUNT(tokens); i++)
        tokens[i] = next_token(&in);
    int alignment = cw_slice_number(tokens[1]), size = cw_slice_number(tokens[5]);
    bool is_array = cw_slice_is(tokens[0], ".align") && cw_slice_is(tokens[2], ".b8") && is_name(tokens[3]) &&
                    cw_slice_is(tokens[4], "[") && cw_slice_is(tokens[6], "]") && cw_slice_is(tokens[7], ";");
    bool gains = alignment > 0 && alignment < WIDEST_LOAD && size > 0 && size % WIDEST_LOAD == 0;
    return is_array && gains ? tokens[1] : (cw_slice){0};
}

char *cw_ptx_align_shared(cw_arena *arena, const char *text)
{
    cw_text out = {.arena = arena};
    cursor in = {text, 1};
    for (cw_slice token; (token = next_token(&in)).size;) {
        cw_slice alignment = cw_slice_is(token, ".shared") ? low_alignment(in) : (cw_slice){0};
        if (!alignment.size)
            continue;
        cw_text_add_bytes(&out, text, (size_t)(alignment.data - text));
        cw_text_add(&out, "16");
        text = alignment.data + alignment.size;
    }
    cw_text_add(&out, text);
    return out.data;
}

void cw_ptx_enable(char *text, const char *mark)
{
    while ((text = strstr(text, mark)))
        memset(text, ' ', strlen(mark));
}

// Steps from after .entry or .func to after the body, or the semicolon of a declaration. Returns the name.
static cw_slice skip_function(cursor *in)
{
    cw_slice name = {0};
    size_t parentheses = 0, braces = 0;
    bool in_pragma = false; // one may stand before the body, with a semicolon of its own
    for (cw_slice token; (token = next_token(in)).size;) {
        char first = *token.data;
        parentheses += (size_t)(first == '(') - (first == ')' && parentheses);
        braces += first == '{';
        if ((first == '}' && (!braces || !--braces)) || (first == ';' && !braces && !in_pragma))
            break;
        if (first == ';' || cw_slice_is(token, ".pragma"))
            in_pragma = first != ';';
        if (!name.size && !parentheses && !braces && is_name(token))
            name = token;
    }
    return name;
}

static cw_ptx_symbol *add_symbol(cw_arena *arena, cw_ptx_outline *outline, cw_slice name)
{
    const char *key = cw_slice_dup(arena, name);
    cw_ptx_symbol *symbol = cw_map_get(&outline->by_name, key);
    if (!symbol) {
        symbol = CW_NEW(arena, cw_ptx_symbol);
        symbol->name = key;
        cw_map_put(arena, &outline->by_name, key, symbol);
        CW_PUSH(arena, outline->symbols, symbol);
    }
    return symbol;
}

static void find_functions(cw_arena *arena, cw_ptx_outline *outline, size_t index)
{
    const char *text = outline->texts[index];
    cursor in = {text, 1}, start = {0};
    for (cw_slice token; (token = next_token(&in)).size;) {
        if (!start.at)
            start = (cursor){token.data, in.line};
        if (cw_slice_is(token, ".visible") || cw_slice_is(token, ".weak") || cw_slice_is(token, ".extern"))
            continue;
        bool is_kernel = cw_slice_is(token, ".entry");
        cw_slice name = is_kernel || cw_slice_is(token, ".func") ? skip_function(&in) : (cw_slice){0};
        if (name.size) {
            cw_ptx_symbol *symbol = add_symbol(arena, outline, name);
            symbol->is_kernel |= is_kernel;
            CW_PUSH(arena, outline->functions,
                    (cw_ptx_function){symbol, index, (size_t)(start.at - text), (size_t)(in.at - text),
                                      start.line, in.line});
        }
        start.at = NULL;
    }
}

// `next` follows along: the first function that has not ended yet.
static void find_uses(cw_arena *arena, cw_ptx_outline *outline, size_t index, size_t *next)
{
    const char *text = outline->texts[index];
    const cw_ptx_function *functions = outline->functions.items;
    cw_text key = {.arena = arena};
    cursor in = {text, 1};
    for (cw_slice token; (token = next_token(&in)).size;) {
        if (!is_name(token))
            continue;
        key.size = 0;
        cw_text_add_bytes(&key, token.data, token.size);
        cw_ptx_symbol *used = cw_map_get(&outline->by_name, cw_text_string(&key));
        if (!used)
            continue;
        size_t offset = (size_t)(token.data - text), count = outline->functions.count;
        while (*next < count && (functions[*next].text < index ||
                                 (functions[*next].text == index && functions[*next].end <= offset)))
            ++*next;
        if (*next == count || functions[*next].text != index || functions[*next].start > offset)
            used->pinned = true;
        else if (!used->users.count || CW_LAST(used->users) != functions[*next].symbol)
            CW_PUSH(arena, used->users, functions[*next].symbol);
    }
}

cw_ptx_outline cw_ptx_outline_of(cw_arena *arena, char **texts, size_t count)
{
    cw_ptx_outline outline = {.texts = texts};
    for (size_t i = 0; i < count; i++)
        if (texts[i])
            find_functions(arena, &outline, i);
    for (size_t i = 0, next = 0; i < count; i++)
        if (texts[i])
            find_uses(arena, &outline, i, &next);
    return outline;
}

cw_ptx_symbol *cw_ptx_symbol_at(const cw_ptx_outline *outline, size_t text, size_t line)
{
    CW_EACH(function, outline->functions)
        if (function->text == text && function->first_line <= line && line <= function->last_line)
            return function->symbol;
    return NULL;
}

bool cw_ptx_condemn(cw_arena *arena, cw_ptx_symbol *symbol, const char *reason)
{
    CW_VEC(cw_ptx_symbol *) waiting = {0};
    bool free_to_go = true;
    if (!symbol->reason) {
        symbol->reason = reason;
        CW_PUSH(arena, waiting, symbol);
    }
    while (waiting.count) {
        const cw_ptx_symbol *used = waiting.items[--waiting.count];
        free_to_go &= !used->pinned;
        CW_EACH(user, used->users) {
            if ((*user)->reason)
                continue;
            (*user)->reason = reason;
            CW_PUSH(arena, waiting, *user);
        }
    }
    return free_to_go;
}

void cw_ptx_erase_condemned(const cw_ptx_outline *outline)
{
    CW_EACH(function, outline->functions) {
        char *text = outline->texts[function->text];
        for (size_t at = function->start; function->symbol->reason && at < function->end; at++)
            text[at] = text[at] == '\n' ? '\n' : ' ';
    }
}
