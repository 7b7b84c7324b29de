#include "cli/options/times.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/time_of_day.h"

#include <ctype.h>

/* A reading of a clock on the wall is held as nanoseconds since that clock showed 1970. Unlike the
 * time itself, it skips an hour in spring and repeats one in autumn. */
#define MINUTE (60 * (int64_t)SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
/* No time zone has changed its offset at a finer step for decades. */
#define ZONE_STEP (15 * MINUTE)
#define EXAMPLES "--time 1.5-3, --time 500ms- or --time 14:03-14:04:30"

enum {
    DAY_LIMIT = 1000,
    FIRST_YEAR = 1970,
    LAST_YEAR = 2200,
};

struct wall_time {
    bool is_given, has_date, is_utc;
    int64_t reading; /* since midnight, unless `has_date` */
};

struct wall_range {
    int64_t from, to; /* INT64_MIN and INT64_MAX where it is open */
    bool is_daily;    /* they count from the midnight of any day */
    bool is_utc;
};

static bool take(const char **text, const char *word) {
    bool is_there = text_starts_with(*text, word);
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

/* -1 unless there are from `fewest` to `most` digits. */
static int take_number(const char **text, int fewest, int most) {
    int number = 0, digits = 0;
    for (; digits < most && isdigit((uint8_t) * *text); digits++)
        number = number * 10 + *(*text)++ - '0';
    return digits < fewest ? -1 : number;
}

/* Takes "2027-01-04T" or "2027-01-04 ", if it is there and names a day. */
static void take_date(const char **text, struct wall_time *time) {
    const char *at = *text;
    int year = take_number(&at, 4, 4);
    int month = take(&at, "-") ? take_number(&at, 2, 2) : -1;
    int day = take(&at, "-") ? take_number(&at, 2, 2) : -1;
    if (year < FIRST_YEAR || year > LAST_YEAR || !(take(&at, "T") || take(&at, " ")))
        return;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    int64_t midnight = timegm(&date);
    if (date.tm_mon != month - 1 || date.tm_mday != day)
        return;
    time->has_date = true;
    time->reading = midnight * (int64_t)SECOND;
    *text = at;
}

/* Takes [DATE]H:MM[:SS[.FRACTION]][Z], or nothing at an open end. */
static bool take_wall_time(const char **text, struct wall_time *time) {
    *time = (struct wall_time){.is_given = isdigit((uint8_t) * *text)};
    if (!time->is_given)
        return true;
    take_date(text, time);
    int hours = take_number(text, 1, 2), seconds = 0;
    int minutes = take(text, ":") ? take_number(text, 2, 2) : -1;
    int64_t fraction = 0;
    if (take(text, ":")) {
        seconds = take_number(text, 2, 2);
        int64_t unit = take(text, ".") ? (int64_t)SECOND : 0;
        while (unit && isdigit((uint8_t) * *text))
            fraction += (unit /= 10) * take_number(text, 1, 1);
    }
    time->is_utc = take(text, "Z") || take(text, " UTC");
    int64_t since_midnight = hours * HOUR + minutes * MINUTE + seconds * (int64_t)SECOND + fraction;
    time->reading += since_midnight;
    return minutes >= 0 && minutes < 60 && seconds >= 0 && seconds < 60 && since_midnight <= DAY;
}

static struct error *not_a_range(const char *text) {
    return error_hint(error_new("'%s' is not a range of time", text), EXAMPLES);
}

static struct error *parse_wall_range(const char *text, struct wall_range *range) {
    const char *at = text;
    struct wall_time from, to;
    if (!take_wall_time(&at, &from) || !take(&at, "-") || !take_wall_time(&at, &to) || *at)
        return not_a_range(text);
    if (from.is_given && !from.has_date && to.has_date)
        return error_hint(error_new("'%s' has a date only at its end", text),
                          "--time '2027-01-04 14:03-14:04'");
    *range = (struct wall_range){.from = from.is_given ? from.reading : INT64_MIN,
                                 .to = to.is_given ? to.reading : INT64_MAX,
                                 .is_daily = !from.has_date && !to.has_date,
                                 .is_utc = from.is_utc || to.is_utc};
    if (from.is_given && to.is_given && !to.has_date) {
        range->to += from.has_date ? from.reading / DAY * DAY : 0;
        /* Past midnight. Ends that were merely swapped would stand for most of a day. */
        if (range->from - range->to >= DAY / 2)
            range->to += DAY;
    }
    if (range->to <= range->from)
        return error_hint(error_new("'%s' does not end after it starts", text),
                          "past midnight and longer than 12 hours, give both dates: --time "
                          "2027-01-04T18:00-2027-01-05T09:00");
    return NULL;
}

struct error *option_times(const struct command_option *option, const char *value, void *field) {
    struct filter *filter = field;
    if (strchr(value, ':')) {
        struct error *err = parse_wall_range(value, &(struct wall_range){0});
        if (!err)
            vec_push(&filter->times_of_day, value);
        return err;
    }
    struct time_range range = {.to = TIME_NO_END};
    AUTO_FREE char *text = string_copy(value);
    char *to = text, *from = strsep(&to, "-");
    if (!to || (!*from && !*to) || (*from && !text_parse_duration(from, &range.from)) ||
        (*to && !text_parse_duration(to, &range.to)))
        return not_a_range(value);
    if (range.to <= range.from)
        return error_new("'%s' does not end after it starts", value);
    time_ranges_add(&filter->times, range);
    return NULL;
}

void release_times(void *field) {
    struct filter *filter = field;
    vec_free(&filter->times);
    vec_free(&filter->times_of_day);
}

static int64_t reading_at(uint64_t unix_ns, bool is_utc) {
    struct tm local = {0};
    if (!is_utc)
        localtime_r(&(time_t){(time_t)(unix_ns / SECOND)}, &local);
    return (int64_t)unix_ns + local.tm_gmtoff * (int64_t)SECOND;
}

/* An open range starts or ends only once: on the day that puts it in the profile, or nearest. */
static void choose_day(const struct profile *profile, struct wall_range *range) {
    int64_t *given = range->from == INT64_MIN ? &range->to : &range->from;
    int64_t first = reading_at(profile_time_of_day(profile, 0), range->is_utc);
    int64_t length = (int64_t)profile_longest_duration(profile);
    int64_t until_next = ((*given - first) % DAY + DAY) % DAY;
    bool was_just_before = until_next > length && DAY - until_next < until_next - length;
    *given = first + until_next - (was_just_before ? DAY : 0);
    range->is_daily = false;
}

/* `piece` is a part of the profile's time through which the clock runs on from `reading`. */
static void add_piece(struct time_range piece, int64_t reading, const struct wall_range *range,
                      time_range_vec *ranges) {
    int64_t end = reading + (int64_t)time_range_length(piece);
    /* Yesterday's range may reach past midnight. */
    for (int64_t days_back = 0; days_back <= range->is_daily; days_back++) {
        int64_t midnight = range->is_daily ? (reading / DAY - days_back) * DAY : 0;
        int64_t from = midnight + range->from > reading ? midnight + range->from : reading;
        int64_t to = midnight + range->to < end ? midnight + range->to : end;
        if (from < to)
            time_ranges_add(ranges, time_range_from(piece.from + (uint64_t)(from - reading),
                                                    (uint64_t)(to - from)));
    }
}

/* The clock may have been set during the run, or the machine suspended. */
static void add_input(const struct input *input, const struct wall_range *range,
                      time_range_vec *ranges) {
    const struct recording *recording = input->recording;
    /* A recorder that was killed may have written samples after its last totals. */
    uint64_t duration = recording->usage.duration_ns + (recording->complete ? 0 : SECOND);
    for (uint64_t time = 0, end; time < duration; time = end) {
        uint64_t unix_ns = recording_time_of_day(recording, time);
        size_t next = vec_upper_bound(&recording->clock, time, time);
        end = time + (uint64_t)ZONE_STEP - unix_ns % (uint64_t)ZONE_STEP;
        end = end < duration ? end : duration;
        if (next < recording->clock.len && recording->clock.items[next].time > time &&
            recording->clock.items[next].time < end)
            end = recording->clock.items[next].time;
        if (unix_ns && unix_ns < INT64_MAX - 10 * (uint64_t)DAY)
            add_piece(time_range_from(input->start_ns + time, end - time),
                      reading_at(unix_ns, range->is_utc), range, ranges);
    }
}

static struct error *check_clocks(const struct profile *profile) {
    vec_for_each (input, &profile->inputs) {
        uint64_t start = recording_time_of_day(input->recording, 0);
        if (!start || start > INT64_MAX - 2 * (uint64_t)DAY * DAY_LIMIT)
            return error_hint(error_new("%s does not tell the time of day", input->path),
                              "a range since its start, such as --time 10s-20s");
        if (input->start_ns > DAY_LIMIT * (uint64_t)DAY ||
            input->recording->usage.duration_ns > DAY_LIMIT * (uint64_t)DAY - input->start_ns)
            return error_hint(error_new("times of day work within %d days, and %s ends later",
                                        DAY_LIMIT, input->path),
                              "fewer files, or a range such as --time 10s-20s");
    }
    return NULL;
}

static struct short_text spell_moment(const struct profile *profile, uint64_t time, bool is_utc) {
    struct short_text spelt = {""};
    struct tm fields = {0};
    (is_utc ? gmtime_r : localtime_r)(
        &(time_t){(time_t)(profile_time_of_day(profile, time) / SECOND)}, &fields);
    strftime(spelt.text, sizeof spelt.text, is_utc ? "%F %T UTC" : "%F %T %Z", &fields);
    return spelt;
}

struct error *times_of_filter(const struct profile *profile, const struct filter *filter,
                              time_range_vec *ranges) {
    struct error *err = filter->times_of_day.len ? check_clocks(profile) : NULL;
    struct wall_range range = {0};
    tzset();
    vec_for_each (text, &filter->times_of_day) {
        if (err || (err = parse_wall_range(*text, &range)))
            return err;
        if (range.is_daily && (range.from == INT64_MIN || range.to == INT64_MAX))
            choose_day(profile, &range);
        vec_for_each (input, &profile->inputs)
            add_input(input, &range, ranges);
    }
    vec_for_each (since_start, &filter->times)
        time_ranges_add(ranges, *since_start);
    if (ranges->len || !filter->times_of_day.len)
        return NULL;
    return error_hint(
        error_new("nothing was recorded at %s", filter->times_of_day.items[0]),
        "a range between %s and %s; for another time zone, set TZ or write 14:03-14:04Z for UTC",
        spell_moment(profile, 0, range.is_utc).text,
        spell_moment(profile, profile_longest_duration(profile), range.is_utc).text);
}
