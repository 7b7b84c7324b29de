#include "profile/machinery.h"

#include "base/text.h"
#include "profile/fold.h"
#include "profile/own_code.h"
#include "recording/record_type.h"

/* The lists are those of text_is_listed. */
static const struct machinery {
    const char *runtime; /* the module of its interpreted frames */
    const char *modules; /* all their code is machinery */
    const char *names;   /* in any module, for a runtime that shares one with other code */
    /* Modules that also hold libraries, or NULL; and the names of the machinery in them. */
    const char *hosts, *names_in_hosts;
    const char *glue; /* the names of the machinery among its interpreted frames, or NULL */
} machineries[] = {
    {
        .runtime = "[python]",
        .modules = "python python2* python3 python3.* libpython3*",
        .names = "_Py* Py_* PyEval_* PyObject_* PyRun_* py_trampoline* py::*",
    },
    {
        .runtime = "[java]",
        .modules = "java javac libjvm.so libjli.so",
        .names = "",
        /* Java's own stack traces also hide the classes that the JVM makes to call lambdas. */
        .glue = "[stub:* *$$Lambda.* java.lang.invoke.LambdaForm$* "
                "*.invoke.DirectMethodHandle$Holder.* *.invoke.DelegatingMethodHandle$Holder.* "
                "*.invoke.Invokers$Holder.*",
    },
    {
        .runtime = "[javascript]",
        .modules = "",
        .names = "v8::internal::* Builtins_* JS:*",
        .hosts = "node nodejs node1* node2* node-* libnode.so*",
        .names_in_hosts = "*v8::* *node::* *cppgc::* *heap::base::* *std::* *absl::* *+0x* napi_* "
                          "v8impl::* *unibrow::* PushAllRegistersAndIterateStack main _start",
        .glue = "[stub]",
    },
};

static bool is_of(const struct machinery *machinery, const struct profile *profile,
                  const struct profile_function *function) {
    const char *module = profile_string(profile, function->module_name);
    const char *name = profile_string(profile, function->plain_name);
    return !function->kernel &&
           (text_is_listed(module, machinery->modules) || text_is_listed(name, machinery->names) ||
            (machinery->hosts && text_is_listed(module, machinery->hosts) &&
             text_is_listed(name, machinery->names_in_hosts)));
}

bool function_is_machinery(const struct profile *profile, const struct profile_function *function) {
    for (size_t i = 0; i < ARRAY_LEN(machineries); i++)
        if (is_of(&machineries[i], profile, function))
            return true;
    return false;
}

enum frame_role {
    FRAME_UNJUDGED,
    FRAME_INTERPRETED,
    FRAME_MACHINERY,
    FRAME_OF_SYSTEM, /* as of libc, which before the first interpreted frame only starts a thread */
    FRAME_OTHER,
};

struct folder {
    const struct profile *profile;
    const struct recording *recording;
    const uint32_t *frames;
    bool is_recorded[ARRAY_LEN(machineries)];
    uint8_t *roles;         /* by function */
    uint8_t *is_in_program; /* by stack: whether it has an interpreted frame */
};

static bool is_glue(const struct profile *profile, const struct profile_function *function) {
    for (size_t i = 0; i < ARRAY_LEN(machineries); i++)
        if (machineries[i].glue &&
            strcmp(profile_string(profile, function->module_name), machineries[i].runtime) == 0)
            return text_is_listed(profile_string(profile, function->plain_name),
                                  machineries[i].glue);
    return false;
}

static uint8_t judge(const struct folder *folder, const struct profile_function *function) {
    const struct profile *profile = folder->profile;
    if (profile->modules.items[function->module].recorded->info.kind == MODULE_INTERPRETED)
        return is_glue(profile, function) ? FRAME_MACHINERY : FRAME_INTERPRETED;
    for (size_t i = 0; i < ARRAY_LEN(machineries); i++)
        if (folder->is_recorded[i] && is_of(&machineries[i], profile, function))
            return FRAME_MACHINERY;
    return function_is_of_system(profile, function) ? FRAME_OF_SYSTEM : FRAME_OTHER;
}

static uint8_t role_of_leaf(const struct folder *folder, uint32_t stack) {
    const struct profile *profile = folder->profile;
    const struct profile_frame *frame =
        &profile->frames.items[folder->frames[folder->recording->stacks.items[stack].frame]];
    uint32_t holder = profile_place(profile, frame, frame->place_count - 1)->function;
    if (folder->roles[holder] == FRAME_UNJUDGED)
        folder->roles[holder] = judge(folder, &profile->functions.items[holder]);
    return folder->roles[holder];
}

static uint32_t fold_leaf(void *context, uint8_t is_folded, uint32_t stack) {
    const struct folder *folder = context;
    uint8_t role = role_of_leaf(folder, stack);
    bool is_dropped =
        role == FRAME_MACHINERY || (role == FRAME_OF_SYSTEM && !folder->is_in_program[stack]);
    return is_folded && is_dropped ? FRAME_DROPPED : folder->recording->stacks.items[stack].frame;
}

static bool find_runtimes(struct folder *folder) {
    bool has_any = false;
    vec_for_each (frame, &folder->recording->frames) {
        const struct module_info *module = &folder->recording->modules.items[frame->module].info;
        for (size_t i = 0; module->kind == MODULE_INTERPRETED && i < ARRAY_LEN(machineries); i++)
            if (!folder->is_recorded[i] && strcmp(module->path, machineries[i].runtime) == 0)
                has_any = folder->is_recorded[i] = true;
    }
    return has_any;
}

void machinery_fold(const struct profile *profile, struct recording *recording,
                    const uint32_t *frames) {
    struct folder folder = {.profile = profile, .recording = recording, .frames = frames};
    if (!find_runtimes(&folder))
        return;
    size_t count = recording->stacks.len;
    AUTO_FREE uint8_t *roles = memory_new(profile->functions.len, 1);
    folder.roles = roles;
    AUTO_FREE uint8_t *is_in_program = folder.is_in_program = memory_new(count, 1);
    for (uint32_t i = STACK_END_COUNT; i < count; i++)
        is_in_program[i] = is_in_program[recording->stacks.items[i].parent] ||
                           role_of_leaf(&folder, i) == FRAME_INTERPRETED;

    AUTO_VEC folded_stack_vec added = {0};
    struct folding folding = {.stacks = recording->stacks.items,
                              .count = count,
                              .rules = is_in_program,
                              .rule_count = 2,
                              .fold_leaf = fold_leaf,
                              .context = &folder};
    AUTO(renumbering_free)
    struct renumbering numbers = {
        .ids[ID_STACK] = {.items = stacks_fold(&folding, STACK_END_COUNT, &added), .len = count}};
    recording->stacks.len = STACK_END_COUNT;
    vec_for_each (stack, &added)
        vec_push(&recording->stacks, *stack);
    for (size_t i = 0; i < recording->samples.len; i++)
        recording->samples.stack[i] = renumbered(&numbers, ID_STACK, recording->samples.stack[i]);
    recording_renumber(recording, &numbers);
}
