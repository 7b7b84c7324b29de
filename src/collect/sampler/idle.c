#include "collect/sampler/idle.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <unistd.h>

enum {
    STAT_SIZE_LIMIT = 16 << 20
};

/* A line is "cpuN USER NICE SYSTEM IDLE IOWAIT ...", and waiting for I/O is a kind of idling. */
static bool parse_idle_ticks(char *line, uint32_t *cpu, uint64_t *ticks) {
    if (!text_starts_with(line, "cpu") || !isdigit((unsigned char)line[3]))
        return false;
    *cpu = (uint32_t)strtoul(line + 3, &line, 10);
    uint64_t fields[5];
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        fields[i] = strtoull(line, &line, 10);
    *ticks = fields[3] + fields[4];
    return true;
}

void idle_meter_read(struct idle_meter *meter, const struct cpu_target *target, bool counts) {
    AUTO(buffer_free) struct buffer text = {0};
    if (!file_read("/proc/stat", STAT_SIZE_LIMIT, &text))
        return;
    uint64_t tick_ns = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    /* A CPU that is offline has no line, and starts afresh when it is back. */
    struct map now = {0};
    for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
        uint32_t cpu;
        uint64_t ticks;
        if (!parse_idle_ticks(line, &cpu, &ticks) || !cpu_target_includes(target, cpu))
            continue;
        map_insert(&now, cpu, NULL)->value = ticks;
        const struct map_entry *last = map_find(&meter->last_ticks, cpu);
        if (counts && last && ticks > last->value)
            meter->accounted_ns += (ticks - last->value) * tick_ns;
    }
    map_free(&meter->last_ticks);
    meter->last_ticks = now;
}

uint64_t idle_meter_estimate(const struct idle_meter *meter, uint64_t elapsed_ns) {
    uint64_t room = elapsed_ns > meter->sampled_busy_ns ? elapsed_ns - meter->sampled_busy_ns : 0;
    uint64_t idle =
        meter->accounted_ns > meter->sampled_idle_ns ? meter->accounted_ns : meter->sampled_idle_ns;
    return idle < room ? idle : room;
}

void idle_meter_free(struct idle_meter *meter) {
    map_free(&meter->last_ticks);
}
