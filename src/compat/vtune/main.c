/* vtune and amplxe-cl. */
#include "cli/frame/command.h"
#include "compat/vtune/actions.h"

static void print_help(const char *program) {
    printf("This is Scorch " SCORCH_VERSION ", answering to the common uses of VTune's command "
           "line.\n\n"
           "Usage: %s -ACTION [-OPTION...] [[--] COMMAND [ARG...]]\n\n",
           program);
    vtune_print_options(stdout);
    printf("\nExamples:\n"
           "  %s -collect hotspots -- ./my-program\n"
           "  %s -report hotspots -r r000hs -format csv\n"
           "  scorch view r000hs\n",
           program, program);
}

static struct error *act(struct vtune_call *call) {
    if (call->settings.help) {
        print_help(call->program);
        return NULL;
    }
    if (call->settings.version) {
        printf("%s: Scorch " SCORCH_VERSION ", not Intel VTune Profiler\n", call->program);
        return NULL;
    }
    return call->action == ACTION_COLLECT    ? vtune_collect(call)
           : call->action == ACTION_COMMAND  ? vtune_command(call)
           : call->action == ACTION_FINALIZE ? vtune_finalize(call)
                                             : vtune_report(call);
}

int vtune_main(int argc, char **argv) {
    AUTO(vtune_call_free) struct vtune_call call;
    struct error *err = vtune_parse(argc, argv, &call);
    err = err ? err : act(&call);
    if (err && !err->hint)
        error_hint(err, "%s -help", call.program);
    return program_finish(err ? error_with_status(err, EXIT_FAILURE) : NULL, call.exit_status);
}
