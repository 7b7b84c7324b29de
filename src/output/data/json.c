#include "output/data/json.h"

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

void json_finding_members(struct json *json, const struct finding *finding) {
    json_string(json, "code", finding->code);
    json_string(json, "text", finding->text);
    json_string(json, "advice", finding->advice);
    json_real(json, "share", finding->share);
    json_bool(json, "estimated", finding->is_estimate);
    json_string(json, "function", finding->function);
    json_string(json, "file", finding->file);
    json_uint(json, "line", finding->line);
    json_string(json, "command", finding->command);
    json_string(json, "view", finding->view);
    json_string(json, "subject", finding->subject);
    json_string(json, "figure", finding->figure.text);
    AUTO_FREE char *place = finding_place_text(finding);
    json_string(json, "place", place);
}

void json_findings(struct json *json, const struct findings *findings) {
    json_array(json, "findings");
    vec_for_each (finding, &findings->list) {
        json_object(json, NULL);
        json_finding_members(json, finding);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_machine(struct json *json, const struct run_info *run) {
    json_string(json, "host", run->host);
    json_string(json, "arch", run->arch);
    json_string(json, "kernel", run->kernel);
    json_string(json, "cpu_model", run->cpu_model);
    json_uint(json, "cpus", run->cpus);
}
