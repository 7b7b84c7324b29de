# Completion for scorch in bash. The program itself knows its options: see src/cli/frame/completion.h.
_scorch() {
    local words=() places=() line=${COMP_LINE:0:COMP_POINT} i word offer first answer
    # bash parts --view=flat and user@host into three words each; join them again.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
            words+=("") places+=("$i")
        fi
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#word}}
        line=${line:${#word}}
    done
    mapfile -t answer < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
    read -r offer first <<<"${answer[0]-}"
    COMPREPLY=()
    for line in "${answer[@]:1}"; do COMPREPLY+=("${line%%$'\t'*}"); done
    if [[ $offer == command ]]; then
        if declare -F _command_offset >/dev/null; then
            _command_offset "${places[first + 1]}"
            return
        fi
        ((first + 2 == ${#words[@]})) || offer=files
    fi
    case $offer in
        command) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
        hosts) mapfile -t COMPREPLY < <(compgen -A hostname -- "$2") ;;
        pids) mapfile -t COMPREPLY < <(cd /proc && compgen -G "${2:-[0-9]}*" -X '*[!0-9]*') ;;
    esac
}
complete -F _scorch scorch
