#include "policy/model/memory-sample.h"

bool memory_sample_is_over(MemorySample sample, uint64_t percent) {
    return percent != 0 && sample.limit != 0 && sample.used >= sample.limit / 100 * percent;
}

uint64_t memory_sample_room(MemorySample sample) {
    return sample.limit - MIN(sample.used, sample.limit);
}
