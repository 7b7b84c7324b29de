#include "output/export.h"

#define FORMATS(FORMAT) FORMAT("folded", export_folded)

#define AS_FORMAT(...) {__VA_ARGS__},
#define AS_NAME(name, ...) name,

const struct export_format export_formats[] = {FORMATS(AS_FORMAT)};
const char *const export_format_names[] = {FORMATS(AS_NAME) NULL};
