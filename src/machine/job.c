#include "machine/job.h"

#include "base/text.h"

/* Slurm is last, since mpirun may run within one of its jobs. */
static const struct launcher {
    const char *rank, *ranks, *ranks_here;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"PMIX_RANK"},
    {"PMI_ID", NULL, "MPI_LOCALNRANKS"},
    {"PALS_RANKID"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static bool read_number(const char *variable, uint64_t *number) {
    const char *text = variable ? getenv(variable) : NULL;
    return text && text_parse_number(text, 0, INT32_MAX, number);
}

static uint64_t number_or_zero(const char *variable) {
    uint64_t number;
    return read_number(variable, &number) ? number : 0;
}

/* A batch script is told that it is task 0, though it runs alone. */
static bool is_batch_script(const struct launcher *launcher, uint64_t rank) {
    return launcher == &launchers[ARRAY_LEN(launchers) - 1] && rank == 0 &&
           getenv("SLURM_JOB_ID") && !getenv("SLURM_STEP_ID") && !getenv(launcher->ranks);
}

struct job job_of_this_process(void) {
    for (const struct launcher *at = launchers; at < launchers + ARRAY_LEN(launchers); at++) {
        uint64_t rank;
        if (!read_number(at->rank, &rank) || is_batch_script(at, rank))
            continue;
        struct job job = {rank + 1, number_or_zero(at->ranks)};
        if (job.ranks <= rank)
            job.ranks = 0;
        uint64_t here = number_or_zero(at->ranks_here);
        job.is_on_several =
            here && job.ranks ? here < job.ranks : number_or_zero("SLURM_STEP_NUM_NODES") > 1;
        return job;
    }
    return (struct job){0};
}
