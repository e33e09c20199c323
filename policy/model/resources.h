/* What pods request of a node, and what it has: CPU, memory, a place among its pods, GPUs and so on. */
#pragma once

#include "basic/base.h"

#define RESOURCES_MAX 64

typedef struct Resource {
    char *name;
    double milli; /* in thousandths of its unit */
} Resource;

typedef struct Resources {
    Resource *items;
    size_t n;
} Resources;

void resources_done(Resources *resources);
/* 0 for one that is not there. */
double resources_get(const Resources *resources, const char *name);
/* Names past RESOURCES_MAX are left out. */
void resources_set(Resources *resources, const char *name, double milli);
void resources_add(Resources *resources, const Resources *more);
/* Each becomes the larger of the two. */
void resources_raise(Resources *resources, const Resources *floor);

/* A Kubernetes quantity such as 100m, 2Gi or 1e3, in thousandths; 0 for anything else. */
double quantity_to_milli(const char *text);
