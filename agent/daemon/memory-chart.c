#include "agent/daemon/memory-chart.h"

#include "basic/size.h"
#include "basic/timespan.h"
#include "policy/model/memory-history.h"

#define MEMBER "memoryHistory"

void json_add_memory_history(cJSON *holder, const char *values, uint64_t seconds, uint64_t limit) {
    if (!values) {
        cJSON_AddNullToObject(holder, MEMBER);
        return;
    }

    cJSON *history = json_object_at(holder, MEMBER), *bytes = cJSON_AddArrayToObject(history, "bytes");
    char *end = NULL;

    cJSON_AddNumberToObject(history, "seconds", (double)seconds);
    cJSON_AddNumberToObject(history, "limit", (double)limit);
    for (size_t n = 0; n < MEMORY_CHART_POINTS && *values; n++, values = end)
        cJSON_AddItemToArray(bytes, cJSON_CreateNumber((double)strtoull(values, &end, 10)));
}

static uint64_t read_size(const cJSON *json, const char *path) {
    return (uint64_t)MAX(json_int(json, path, 0), 0);
}

/* A full bar is the limit or, without one, the highest value. */
char *memory_chart_draw(const cJSON *holder) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const cJSON *history = json_get(holder, MEMBER), *values = json_get(history, "bytes");
    uint64_t limit = read_size(history, "limit"), top = limit, last = 0;
    char *text = NULL;

    JSON_FOREACH(value, values)
        top = MAX(top, read_size(value, ""));
    JSON_FOREACH(value, values) {
        last = read_size(value, "");
        string_extend(&text, "", "%s", bars[last / (top / ELEMENTSOF(bars) + 1)]);
    }
    if (!text)
        return NULL;

    usec_t span = MAX(read_size(history, "seconds"), 1) * USEC_PER_SEC;
    string_extend(&text, "  ", "%s to %s in %s", FORMAT_SIZE(read_size(json_first(values), "")), FORMAT_SIZE(last),
                  FORMAT_SPAN(span));
    if (limit != 0)
        string_extend(&text, ", ", "limit %s", FORMAT_SIZE(limit));
    return text;
}
