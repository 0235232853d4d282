# Completion of the tailrace command. To enable it in bash or zsh: source <(tailrace completion)
# Subcommands and options come from the command's own help, so they match the installed version.

_tailrace_complete() {
    local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
    if [[ $current == -* && ${COMP_WORDS[1]} == deploy ]]; then
        words=$("$program" deploy --help | grep -oE -- '--[a-z][a-zA-Z-]*' | sort -u)
    elif [[ $current == -* ]]; then
        words=$("$program" --help | grep -oE -- '--[a-z][a-zA-Z-]*' | sort -u)
    elif ((COMP_CWORD == 1)); then
        words=$("$program" --help | sed -nE 's/^  tailrace ([a-z]+).*/\1/p' | sort -u)
    else
        case $previous in
        -D) words=$("$program" completion --settings | sed 's/$/=/') ;;
        --output) words='table changelog csv json' ;;
        cluster) words='status stop reset' ;;
        deploy) words='kubernetes yarn' ;;
        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "$current"))
    if [[ $previous == -D ]]; then compopt -o nospace 2>/dev/null; fi
    return 0
}

if [[ -n $ZSH_VERSION ]]; then
    type compdef >/dev/null || { autoload -U compinit && compinit; }
    autoload -U bashcompinit && bashcompinit
fi
complete -o default -F _tailrace_complete tailrace
