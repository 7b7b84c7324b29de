# Completion for scorch in fish. The program itself knows its options: see src/cli/frame/completion.h.
function __scorch_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    set -l option (string match -r -- '^--[a-z-]+=' "$typed"; or echo)
    set -l value (string replace -r -- '^--[a-z-]+=' '' "$typed")
    set -l candidates $answer[2..]
    switch "$answer[1]"
        case 'command *'
            set -l first (math (string split ' ' $answer[1])[2] + 2)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$typed" | string collect --allow-empty)
            return
        case files
            set candidates (__fish_complete_path "$value")
        case folders
            set candidates (__fish_complete_directories "$value")
        case hosts
            set candidates (__fish_print_hostnames)
        case pids
            set candidates (__fish_complete_pids)
    end
    string join \n -- $option$candidates
end
complete -c scorch -f -a '(__scorch_complete)'
