#include "output/json.h"

void json_caveats(struct json *json, const caveat_vec *caveats) {
    json_array(json, "warnings");
    vec_for_each (caveat, caveats)
        json_string(json, NULL, caveat->text);
    json_end_array(json);
    json_array(json, "caveats");
    vec_for_each (caveat, caveats) {
        json_object(json, NULL);
        json_string(json, "code", caveat->code);
        json_string(json, "text", caveat->text);
        json_string(json, "hint", caveat->hint);
        json_end_object(json);
    }
    json_end_array(json);
}
