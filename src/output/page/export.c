/* `scorch export --format html`. */
#include "output/export/export.h"
#include "output/page/page.h"

struct error *export_html(const struct export *export) {
    struct page_options options = {export->selection, .sources = export->sources};
    bool has_sources = false;
    struct error *err = page_write(&options, export->stream, &has_sources);
    if (has_sources && export->remarks)
        caveats_add(export->remarks, "contains-sources", "without --sources, to leave it out",
                    "the page contains source code");
    return err;
}
