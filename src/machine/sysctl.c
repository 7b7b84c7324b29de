#include "machine/sysctl.h"

#include "base/file.h"
#include "machine/system.h"

#include <unistd.h>

long long sysctl_read(const char *name, long long fallback) {
    AUTO_FREE char *path = string_format("/proc/sys/kernel/%s", name);
    return file_read_number(path, fallback);
}

char *sysctl_command(struct sysctl setting, bool is_permanent) {
    const char *sudo = geteuid() == 0 && !system_is_container() ? "" : "sudo ";
    if (!is_permanent)
        return string_format("%ssysctl -w kernel.%s=%lld", sudo, setting.name, setting.value);
    return string_format("echo kernel.%s=%lld | %stee /etc/sysctl.d/60-%s.conf", setting.name,
                         setting.value, sudo, setting.name);
}

char *sysctl_advice(struct sysctl setting) {
    AUTO_FREE char *now = sysctl_command(setting, false), *later = sysctl_command(setting, true);
    return string_format("%s  # %suntil the next boot\n%s  # and after it", now,
                         system_is_container() ? "on the container's host, " : "", later);
}
