sources = files(run_command('sh', '-c', 'cd "$0"; ls *.c', meson.current_source_dir(), check: false).stdout().split())
