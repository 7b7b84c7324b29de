/* scorch control: steers a recording from another terminal, or from the profiled script. */
#include "cli/frame/commands.h"
#include "collect/steering.h"

static const char *const state_names[] = {
    [SAMPLING_DELAYED] = "waiting",
    [SAMPLING_ON] = "sampling",
    [SAMPLING_PAUSED] = "paused",
    [SAMPLING_OVER] = "stopped",
};

static struct error *run(struct invocation *call) {
    if (call->word_count < 1 || call->word_count > 2)
        return usage_error("control takes an action, and at most one file");
    enum steer steer = steer_named(call->words[0]);
    if (steer == STEER_COUNT)
        return error_hint(usage_error("unknown action '%s'", call->words[0]), "%s control %s",
                          call->program, closest_word(call->words[0], steer_names) ?: "--help");
    const char *path = call->words[1] ?: DEFAULT_RECORDING;
    enum sampling_state state;
    struct error *err = steering_ask(path, steer, &state);
    if (err)
        return err;
    if (steer == STEER_STATUS)
        puts(state_names[state]);
    else
        console_say(&call->console, "%s: %s", path, state_names[state]);
    return NULL;
}

const struct command control_command = {
    .name = "control",
    .summary = "pause, resume or stop a `record` that is running",
    .usage = "pause|resume|stop|status [FILE]",
    .description =
        "Steers the `record` that is writing FILE (" DEFAULT_RECORDING "), and returns once that\n"
        "is done. The profiled command may call it, so that only a part of its run is sampled.",
    .examples = "scorch record --paused -- ./server &\n"
                "scorch control resume; ./load-test; scorch control stop",
    .run = run,
};
