#include "symbols/source/places.h"

#include "base/file.h"
#include "base/text.h"

enum {
    TAIL_LIMIT = 16 /* folders of a path that a guess keeps */
};

/* NULL unless FROM is whole folders at the start of the path. */
static const char *rest_after_map(const char *map, const char *path) {
    size_t length = strcspn(map, "=");
    if (!map[length])
        return NULL;
    while (length && map[length - 1] == '/')
        length--;
    if (*map != '/' && (!length || (length == 1 && *map == '.')))
        return *path == '/' ? NULL : path;
    bool matches = strncmp(path, map, length) == 0 && (!path[length] || path[length] == '/');
    return matches ? path + length : NULL;
}

static void add_below(source_place_vec *places, const char *folder, const char *rest) {
    bool climbs = text_starts_with(rest, "../") || strstr(rest, "/../");
    char *path = string_format("%s%s%s", folder, *rest && *rest != '/' ? "/" : "", rest);
    vec_push(places, (struct source_place){path, climbs ? PLACE_STATED : PLACE_GIVEN});
}

/* gdb tries the name that the compiler was given, such as ../src/main.c, and its last part, in the
 * current folder. A path here has the compiler's folder joined to that name, so the name is some
 * tail of the path, after some steps up. */
static void add_guesses(source_place_vec *places, const char *path, const char *binary) {
    static const char *const steps[] = {"", "../", "../../", "../../../"};
    AUTO_FREE char *beside_binary =
        binary && *binary == '/' ? string_copy_n(binary, (size_t)(path_base(binary) - binary))
                                 : NULL;
    const char *const starts[] = {"", beside_binary, NULL};
    size_t folders = 0;
    for (const char *at = path; (at = strchr(at, '/')); at++)
        folders++;
    for (const char *tail = path;; tail = strchr(tail, '/') + 1) {
        bool is_usable = *tail != '/' && !text_starts_with(tail, "../") && folders <= TAIL_LIMIT;
        for (const char *const *start = starts; is_usable && *start; start++)
            for (size_t i = 0; i < ARRAY_LEN(steps); i++)
                vec_push(places, (struct source_place){
                                     string_format("%s%s%s", *start, steps[i], tail),
                                     PLACE_GUESSED,
                                 });
        if (!folders--)
            break;
    }
}

source_place_vec source_places(const char *path, const char *binary,
                               const struct resolve_options *options) {
    source_place_vec places = {0};
    vec_for_each (map, &options->source_maps) {
        const char *rest = rest_after_map(*map, path);
        if (rest)
            add_below(&places, strchr(*map, '=') + 1, rest);
    }
    vec_for_each (folder, &options->source_folders)
        for (const char *tail = path; tail && *tail; tail = strchr(tail + 1, '/'))
            add_below(&places, *folder, tail);
    if (options->sysroot)
        add_below(&places, options->sysroot, path);
    vec_push(&places, (struct source_place){string_copy(path), PLACE_STATED});
    add_guesses(&places, path, binary);
    /* A class file has only its package and the name of its source. */
    static const char *const class_roots[] = {"src/main/java", "src/main/kotlin", "src/main/scala",
                                              "src/test/java", "src"};
    for (size_t i = 0; i < ARRAY_LEN(class_roots); i++)
        if (*path != '/' && text_is_listed(path, "*.java *.kt *.scala"))
            vec_push(&places, (struct source_place){string_format("%s/%s", class_roots[i], path),
                                                    PLACE_GUESSED});
    return places;
}

void source_places_free(source_place_vec *places) {
    vec_for_each (place, places)
        free(place->path);
    vec_free(places);
}
