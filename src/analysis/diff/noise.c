#include "analysis/diff/noise.h"

#include <math.h>

/* The chance of a false alarm, which the functions share out by their shares. */
#define FALSE_ALARM 0.03
/* The deviation of one function's speed from that of the rest, as a part of the noise option. */
#define OWN_NOISE 0.2

static double log_ratio(double old, double new) {
    return log(new) - log(old);
}

bool diff_total_is_significant(const struct amount all[2], struct diff_options options) {
    double change = fabs(log_ratio((double)all[OLD].weight, (double)all[NEW].weight));
    double deviation = sqrt(1 / (double)all[OLD].samples + 1 / (double)all[NEW].samples);
    return !options.by_share && change > log1p(options.noise) + deviation && change > 3 * deviation;
}

/* How far the machine's speed may have pushed a function in `direction`, as a logarithm: as far as
 * the rest of the program may have gone that way, but no further than the noise option. */
static double drift(const double count[2], const struct amount all[2], const double per_sample[2],
                    double direction, struct diff_options options) {
    double old = (double)all[OLD].samples - count[OLD], new = (double)all[NEW].samples - count[NEW];
    double most = options.by_share ? 0 : log1p(options.noise);
    if (old < 1 || new < 1)
        return direction * most;
    double rest = direction * log_ratio(old * per_sample[OLD], new *per_sample[NEW]);
    return direction * fmax(0, fmin(most, rest + sqrt(1 / old + 1 / new)));
}

static double deviance(double seen, double expected) {
    return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

bool diff_part_is_significant(const struct amount part[2], const struct amount all[2],
                              struct diff_options options) {
    /* Weights become counts of samples of average weight. */
    double count[2], per_sample[2];
    for (enum diff_side side = OLD; side <= NEW; side++) {
        count[side] = amount_share(part[side], all[side]) * (double)all[side].samples;
        per_sample[side] =
            (options.by_share ? 1 : (double)all[side].weight) / (double)all[side].samples;
    }
    double direction = count[NEW] * per_sample[NEW] > count[OLD] * per_sample[OLD] ? 1 : -1;
    double odds =
        exp(drift(count, all, per_sample, direction, options)) * per_sample[OLD] / per_sample[NEW];

    /* With no change, each of its samples is the new run's with this chance. */
    double chance = odds / (1 + odds), both = count[OLD] + count[NEW];
    if (direction * (count[NEW] - both * chance) <= 0)
        return false;
    double own = OWN_NOISE * options.noise;
    double dispersion = 1 + own * own * both * chance * (1 - chance);
    double statistic =
        deviance(count[NEW], both * chance) + deviance(count[OLD], both * (1 - chance));
    double share = both / ((double)all[OLD].samples + (double)all[NEW].samples);
    return erfc(sqrt(statistic / dispersion / 2)) < FALSE_ALARM * share;
}
