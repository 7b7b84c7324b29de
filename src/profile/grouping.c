#include "profile/grouping.h"

#include "profile/functions.h"
static const struct profile_function *function_at(const struct profile *profile, uint32_t place) {
    return &profile->functions.items[profile->places.items[place].function];
}

static uint32_t function_key(const struct profile *profile, uint32_t place) {
    return profile->places.items[place].function;
}

static size_t function_count(const struct profile *profile) {
    return profile->functions.len;
}

static void describe_function(const struct profile *profile, uint32_t key, struct label *label) {
    const struct profile_function *function = &profile->functions.items[key];
    label->name = profile_string(profile, function->name);
    label->module = profile_string(profile, function->module_name);
    label->file = profile_string(profile, function->file);
    label->line = function->line;
    label->kernel = function->kernel;
    label->aside = profile_function_aside(profile, function);
}

static uint32_t line_key(const struct profile *profile, uint32_t place) {
    return place;
}

static size_t line_count(const struct profile *profile) {
    return profile->places.len;
}

static void describe_line(const struct profile *profile, uint32_t key, struct label *label) {
    const struct place *place = &profile->places.items[key];
    describe_function(profile, place->function, label);
    label->file = profile_string(profile, place->file);
    label->line = place->line;
}

/* Several groupings have a string and one more bit as their key. */
static uint32_t string_key(uint32_t string, bool bit) {
    return string << 1 | bit;
}

static size_t string_key_count(const struct profile *profile) {
    return 2 * profile->strings.strings.len;
}

/* Code whose file is not known has a row for each module. */
static uint32_t file_key(const struct profile *profile, uint32_t place) {
    uint32_t file = profile->places.items[place].file;
    return file ? string_key(file, false)
                : string_key(function_at(profile, place)->module_name, true);
}

static void describe_file(const struct profile *profile, uint32_t key, struct label *label) {
    const char *text = profile_string(profile, key >> 1);
    if (key & 1) {
        label->name = "[unknown file]";
        label->module = text;
    } else {
        label->name = label->file = text;
    }
}

static uint32_t module_key(const struct profile *profile, uint32_t place) {
    const struct profile_function *function = function_at(profile, place);
    return string_key(function->module_name, function->kernel);
}

static uint32_t function_name_key(const struct profile *profile, uint32_t place) {
    const struct profile_function *function = function_at(profile, place);
    return string_key(function->name, function->kernel);
}

static uint32_t thread_name_key(const struct profile *profile, size_t sample) {
    return string_key(profile->threads.items[profile->samples.thread[sample]].name, false);
}

static void describe_name(const struct profile *profile, uint32_t key, struct label *label) {
    label->name = profile_string(profile, key >> 1);
    label->kernel = key & 1;
}

static void describe_module(const struct profile *profile, uint32_t key, struct label *label) {
    describe_name(profile, key, label);
    label->module = label->name;
}

static uint32_t process_key(const struct profile *profile, size_t sample) {
    return profile->threads.items[profile->samples.thread[sample]].process;
}

static uint32_t input_key(const struct profile *profile, size_t sample) {
    return profile->processes.items[process_key(profile, sample)].input;
}

static size_t input_count(const struct profile *profile) {
    return profile->inputs.len;
}

static void describe_input(const struct profile *profile, uint32_t key, struct label *label) {
    const struct input *input = &profile->inputs.items[key];
    label->name = input->path;
    label->host = input->recording->run.host;
    label->rank = input->recording->run.rank;
}

static size_t process_count(const struct profile *profile) {
    return profile->processes.len;
}

static void describe_process(const struct profile *profile, uint32_t key, struct label *label) {
    const struct profile_process *process = &profile->processes.items[key];
    describe_input(profile, process->input, label);
    label->name = process->name;
    label->pid = process->pid;
    label->command = process->recorded->command;
}

static uint32_t thread_key(const struct profile *profile, size_t sample) {
    return profile->threads.items[profile->samples.thread[sample]].latest;
}

static size_t thread_count(const struct profile *profile) {
    return profile->threads.len;
}

static void describe_thread(const struct profile *profile, uint32_t key, struct label *label) {
    const struct profile_thread *thread = &profile->threads.items[key];
    describe_process(profile, thread->process, label);
    label->name = profile_string(profile, thread->name);
    label->tid = thread->tid;
}

/* The CPUs of different hosts are different CPUs. */
static uint32_t cpu_key(const struct profile *profile, size_t sample) {
    const struct input *input = &profile->inputs.items[input_key(profile, sample)];
    return profile->samples.cpu[sample] * (uint32_t)profile->hosts.strings.len + input->host;
}

static size_t cpu_count(const struct profile *profile) {
    return profile->cpu_names.len * profile->hosts.strings.len;
}

static void describe_cpu(const struct profile *profile, uint32_t key, struct label *label) {
    uint32_t hosts = (uint32_t)profile->hosts.strings.len;
    label->host = interned(&profile->hosts, key % hosts);
    label->cpu = key / hosts;
    label->name = profile->cpu_names.items[label->cpu];
}

/* 1 + the kind, or 0 outside all regions. */
static uint32_t region_key(const struct profile *profile, size_t sample) {
    const struct regions *regions = profile->regions;
    uint32_t instance = regions ? regions->innermost[sample] : NO_REGION;
    return instance == NO_REGION ? 0 : 1 + regions->instances.items[instance].kind;
}

static size_t region_count(const struct profile *profile) {
    return 1 + (profile->regions ? profile->regions->kinds.len : 0);
}

static void describe_region(const struct profile *profile, uint32_t key, struct label *label) {
    label->name = key ? profile->regions->kinds.items[key - 1].name : "[no region]";
}

static uint32_t setting_key(const struct profile *profile, size_t sample) {
    return profile->regions ? profile->regions->setting[sample] : thread_key(profile, sample);
}

static size_t setting_count(const struct profile *profile) {
    return profile->regions ? profile->regions->settings.len : thread_count(profile);
}

static void describe_setting(const struct profile *profile, uint32_t key, struct label *label) {
    describe_thread(profile, profile->regions ? profile->regions->settings.items[key].thread : key,
                    label);
}

const char *const grouping_names[] = {
    [BY_FUNCTION] = "function",
    [BY_LINE] = "line",
    [BY_FILE] = "file",
    [BY_MODULE] = "module",
    [BY_THREAD] = "thread",
    [BY_PROCESS] = "process",
    [BY_CPU] = "cpu",
    [BY_RANK] = "rank",
    [BY_REGION] = "region",
    [BY_LOOP] = "loop",
    NULL,
};

const struct grouping groupings[GROUPING_COUNT] = {
    [BY_FUNCTION] = {"Function", LABEL_FILE | LABEL_LINE, false, function_key, NULL, function_count,
                     describe_function},
    [BY_LINE] = {"Function", LABEL_FILE | LABEL_LINE, false, line_key, NULL, line_count,
                 describe_line},
    [BY_FILE] = {"File", LABEL_FILE, true, file_key, NULL, string_key_count, describe_file},
    [BY_MODULE] = {"Module", 0, true, module_key, NULL, string_key_count, describe_module},
    [BY_THREAD] = {"Thread", LABEL_PID | LABEL_TID | LABEL_RANK | LABEL_HOST, false, NULL,
                   thread_key, thread_count, describe_thread},
    [BY_PROCESS] = {"Process", LABEL_PID | LABEL_RANK | LABEL_HOST | LABEL_COMMAND, false, NULL,
                    process_key, process_count, describe_process},
    [BY_CPU] = {"CPU", LABEL_CPU | LABEL_HOST, false, NULL, cpu_key, cpu_count, describe_cpu},
    [BY_RANK] = {"Recording", LABEL_RANK | LABEL_HOST, false, NULL, input_key, input_count,
                 describe_input},
    [BY_REGION] = {.title = "Region",
                   .owner_key = region_key,
                   .key_count = region_count,
                   .describe = describe_region},
    [BY_LOOP] = {.title = "Loop or function",
                 .fields = LABEL_FILE | LABEL_LINE,
                 .coarse = true,
                 .place_key = function_key,
                 .key_count = function_count,
                 .describe = describe_function},
    [BY_SETTING] = {.title = "Thread",
                    .owner_key = setting_key,
                    .key_count = setting_count,
                    .describe = describe_setting},
    [BY_THREAD_NAME] = {"Thread", 0, false, NULL, thread_name_key, string_key_count, describe_name},
    [BY_FUNCTION_NAME] = {"Function", 0, false, function_name_key, NULL, string_key_count,
                          describe_name},
};

struct label grouping_label(const struct grouping *grouping, const struct profile *profile,
                            uint32_t key) {
    struct label label = {.name = "", .module = "", .file = "", .host = "", .command = ""};
    grouping->describe(profile, key, &label);
    return label;
}

struct sample_detail grouping_detail(const struct grouping *grouping, const struct filter *filter) {
    struct sample_detail detail = filter_detail(filter);
    detail.inputs = grouping->owner_key == input_key;
    detail.regions |= grouping->owner_key == region_key;
    detail.cpus |= grouping->owner_key == cpu_key;
    detail.threads |=
        grouping->owner_key && grouping->owner_key != cpu_key && grouping->owner_key != input_key;
    return detail;
}

/* The selected rows in order of owner. `ends` gets where each owner's rows end. */
static uint32_t *sort_by_owner(const struct grouping *owners, const struct selection *selection,
                               uint32_t *ends) {
    const struct profile *profile = selection->profile;
    for (size_t i = 0; i < profile->samples.len; i++)
        if (selection_has(selection, i))
            ends[owners->owner_key(profile, i)]++;
    uint32_t total = 0;
    for (size_t owner = 0, count = owners->key_count(profile); owner < count; owner++) {
        total += ends[owner];
        ends[owner] = total - ends[owner];
    }
    uint32_t *rows = memory_new(total, sizeof *rows);
    for (size_t i = 0; i < profile->samples.len; i++)
        if (selection_has(selection, i))
            rows[ends[owners->owner_key(profile, i)]++] = (uint32_t)i;
    return rows;
}

static int by_stack(const void *a, const void *b) {
    return COMPARE(((const struct stack_amount *)a)->stack,
                   ((const struct stack_amount *)b)->stack);
}

stack_amount_vec grouping_split(const struct grouping *owners, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    size_t owner_count = owners->key_count(profile);
    AUTO_FREE uint32_t *ends = memory_new(owner_count, sizeof *ends);
    AUTO_FREE uint32_t *rows = sort_by_owner(owners, selection, ends);
    /* By stack: 1 + its latest entry. */
    AUTO_FREE uint32_t *latest = memory_new(profile->stacks.len, sizeof *latest);
    stack_amount_vec entries = {0};
    for (uint32_t owner = 0, at = 0; owner < owner_count; owner++) {
        size_t first = entries.len;
        for (; at < ends[owner]; at++) {
            uint32_t stack = selection_stack(selection, rows[at]);
            if (latest[stack] <= first) {
                vec_push(&entries, (struct stack_amount){.stack = stack, .owner = owner});
                latest[stack] = (uint32_t)entries.len;
            }
            amount_add(&entries.items[latest[stack] - 1].amount,
                       selection_amount(selection, rows[at]));
        }
        if (entries.len > first)
            qsort(entries.items + first, entries.len - first, sizeof *entries.items, by_stack);
    }
    return entries;
}
