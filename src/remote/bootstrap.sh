#!/bin/sh
# What the target's shell runs: it puts the collector in a private folder and becomes it. The build
# embeds this file. It needs only what a small busybox has.
#
# The shell reads this from the same input as the answers and the upload. So it is one compound
# command, read whole before any of it runs, and the host sends nothing until it is asked to.
# shellcheck disable=SC2012,SC2093,SC3013,SC3067 # every Linux shell has test's -O and -ef
{
    say() { printf '\n@scorch %s\n' "$*"; }

    is_private() {
        [ ! -L "$1" ] && [ -O "$1" ] || return 1
        case $(ls -ld "$1") in ?rwx--[-S]---*) ;; *) return 1 ;; esac
    }

    can_run_programs() {
        echo : >"probe$$" && chmod 700 "probe$$" && "./probe$$"
        set -- $?
        rm -f "probe$$"
        return "$1"
    }

    # Without a program that hashes, the answer is $2.
    has_our_hash() {
        case $(sha256sum <"$1" || md5sum <"$1") in
            "$s_sha256 "* | "$s_md5 "*) ;;
            '') "$2" ;;
            *) return 1 ;;
        esac
    }

    # All is read even if the disk is full, so that none of it is taken for a later answer.
    receive() {
        say upload
        if head -c 1 </dev/null; then head -c "$s_size"; else dd bs=1 count="$s_size"; fi |
            (umask 077; cat >"upload$$"; cat >/dev/null)
        [ "$(wc -c <"upload$$")" -eq "$s_size" ] && has_our_hash "upload$$" true &&
            chmod 700 "upload$$" && mv -f "upload$$" "$s_name" && return
        rm -f "upload$$"
        return 1
    }

    # It is checked from within, so that it cannot be swapped for another afterwards.
    settle_in() {
        mkdir -m 700 "$1"
        if [ ! -e "$1" ] && [ ! -L "$1" ]; then
            say unfit "$1 cannot be made"
        elif ! { cd "$1" && is_private . && [ ! -L "$1" ] && [ "$1" -ef . ]; }; then
            say unfit "$1 is not this user's alone"
        elif [ -f "$s_name" ] && is_private "$s_name" && has_our_hash "$s_name" false &&
            "./$s_name" --version >/dev/null; then
            return
        elif ! can_run_programs; then
            say unfit "$1 is noexec, read-only or full"
        elif receive; then
            return
        else
            say unfit "$1 has no room"
        fi
        return 1
    } 2>/dev/null

    s_start=$(pwd) s_machine=$(uname -m) s_user=$(id -u 2>/dev/null || echo "$LOGNAME")
    case $s_machine in i?86) s_machine=$(cat /proc/sys/kernel/arch 2>/dev/null || uname -m) ;; esac
    say machine "$(uname -s) $s_machine"
    read -r s_name s_size s_sha256 s_md5 s_sudo || exit

    set --
    if [ "$s_sudo" = yes ] && [ "$s_user" != 0 ]; then
        command -v sudo >/dev/null || { say no-sudo; exit; }
        set -- sudo -n --
    fi
    [ ! -O "$HOME" ] || mkdir -m 700 "$HOME/.cache" 2>/dev/null
    for s_folder in "${XDG_CACHE_HOME:-$HOME/.cache}" "$XDG_RUNTIME_DIR" "$TMPDIR" \
        /tmp /var/tmp /dev/shm /run /data/local/tmp; do
        case $s_folder in /*) [ -d "$s_folder" ] || continue ;; *) continue ;; esac
        settle_in "$s_folder/scorch-$s_user" || continue
        "./$s_name" --version >/dev/null || { say unrunnable; exit; }
        say starting "$s_user" "$1"
        exec "$@" "./$s_name" serve "$s_start"
    done
    say nowhere
    exit
}
