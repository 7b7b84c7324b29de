#include "cli/options/ssh.h"

#include "base/clock.h"

#define AT(field) offsetof(struct ssh_target, field)
#define DEFAULT_PATIENCE (60 * SECOND)

static struct error *option_host(const struct command_option *option, const char *value,
                                 void *field) {
    struct error *err = option_text(option, value, field);
    return err ? err : ssh_check_host(value);
}

const struct command_option ssh_options[] = {
    {0, "ssh", "[USER@]HOST", "do it on HOST, which needs only an ssh login", option_host,
     AT(host)},
    {0, "ssh-option", "OPTION", "goes to ssh as -o OPTION; may be repeated", option_texts,
     AT(options)},
    {0, "ssh-timeout", "TIME", "give up on a connection that is silent for TIME (default 60s)",
     option_duration, AT(patience_ns), SECOND},
    {0, "sudo", NULL, "run the collector on HOST as root, and so a command too", option_flag,
     AT(sudo)},
    {0},
};

struct error *ssh_options_finish(struct ssh_target *target) {
    if (!target->host && target->sudo)
        return error_hint(usage_error("--sudo needs --ssh"), "on this machine: sudo scorch ...");
    if (!target->host && (target->options.len || target->patience_ns))
        return usage_error("--ssh-option and --ssh-timeout need --ssh");
    target->patience_ns = target->patience_ns ? target->patience_ns : DEFAULT_PATIENCE;
    return NULL;
}

struct forwarded forward_command(const struct invocation *call, const char *name,
                                 bool (*is_local)(const struct given_option *given)) {
    struct forwarded forwarded = {0};
    vec_push(&forwarded.words, name);
    vec_for_each (given, &call->given) {
        if (given->table == ssh_options || is_local(given))
            continue;
        AUTO_FREE char *word = string_format("--%s%s%s", given->option->name,
                                             given->value ? "=" : "", given->value ?: "");
        vec_push(&forwarded.words, arena_string(&forwarded.arena, word));
    }
    vec_push(&forwarded.words, "--");
    for (size_t i = 0; i < call->word_count; i++)
        vec_push(&forwarded.words, call->words[i]);
    return forwarded;
}

void forwarded_free(struct forwarded *forwarded) {
    vec_free(&forwarded->words);
    arena_free(&forwarded->arena);
}
