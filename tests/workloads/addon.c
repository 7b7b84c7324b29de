/* An addon for Node: one function that works for a while and then calls its argument. It declares
 * the little of Node-API that it uses, so that it needs no headers. */
#include <stddef.h>

typedef void *callback(void *env, void *info);
int napi_create_function(void *env, const char *name, size_t length, callback *, void *data,
                         void **result);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
                     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void *const *arguments,
                       void **result);
void *napi_register_module_v1(void *env, void *exports);

__attribute__((noinline)) static void addon_work(void) {
    for (volatile int i = 0; i < 200000; i++) {
    }
}

static void *addon_entry(void *env, void *info) {
    size_t count = 1;
    void *function, *self, *result = NULL;
    napi_get_cb_info(env, info, &count, &function, &self, NULL);
    addon_work();
    napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports) {
    napi_create_function(env, "addon", 5, addon_entry, NULL, &exports);
    return exports;
}
