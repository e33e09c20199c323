#include "policy/model/resources.h"

void resources_done(Resources *resources) {
    FOREACH(resource, resources->items, resources->n)
        free(resource->name);
    free(resources->items);
    *resources = (Resources){0};
}

static Resource *find(const Resources *resources, const char *name) {
    FOREACH(resource, resources->items, resources->n)
        if (streq(resource->name, name))
            return resource;
    return NULL;
}

double resources_get(const Resources *resources, const char *name) {
    const Resource *resource = find(resources, name);

    return resource ? resource->milli : 0;
}

void resources_set(Resources *resources, const char *name, double milli) {
    Resource *resource = find(resources, name);

    if (resource)
        resource->milli = milli;
    else if (resources->n < RESOURCES_MAX)
        *APPEND(resources->items, resources->n) = (Resource){xstrdup(name), milli};
}

void resources_add(Resources *resources, const Resources *more) {
    FOREACH(resource, more->items, more->n)
        resources_set(resources, resource->name, resources_get(resources, resource->name) + resource->milli);
}

void resources_raise(Resources *resources, const Resources *floor) {
    FOREACH(resource, floor->items, floor->n)
        if (resource->milli > resources_get(resources, resource->name))
            resources_set(resources, resource->name, resource->milli);
}

double quantity_to_milli(const char *text) {
    static const struct {
        const char *suffix;
        double milli;
    } units[] = {
        {"n", 1e-6},
        {"u", 1e-3},
        {"m", 1},
        {"", 1e3},
        {"k", 1e6},
        {"M", 1e9},
        {"G", 1e12},
        {"T", 1e15},
        {"P", 1e18},
        {"E", 1e21},
        {"Ki", 0x1p10 * 1e3},
        {"Mi", 0x1p20 * 1e3},
        {"Gi", 0x1p30 * 1e3},
        {"Ti", 0x1p40 * 1e3},
        {"Pi", 0x1p50 * 1e3},
        {"Ei", 0x1p60 * 1e3},
    };
    char *suffix = NULL;
    double number = strtod(string_or(text, "0"), &suffix);

    FOREACH(unit, units + 0, ELEMENTSOF(units))
        if (number > 0 && streq(suffix, unit->suffix))
            return number * unit->milli;
    return 0;
}
