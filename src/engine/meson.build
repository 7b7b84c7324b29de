# The page has these as WebAssembly. They are built here too for the tests and the sanitizers.
sources = files('calls.c', 'comparison.c', 'engine.c', 'facts.c', 'regions.c', 'source.c', 'timeline.c')

# Never linked here, but the compiler's warnings and clang-tidy are to see it.
static_library('engine_entry', 'wasm.c', dependencies: below)
