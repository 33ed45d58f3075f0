# Bash completion for prof, prof-record and prof-diff. Options and their values are taken from
# --help, so that there is one list of them.
_prof() {
	local word=$2 option="" words
	if [ "$word" = "=" ] || { [ -z "$word" ] && [ "$3" = "=" ]; }; then
		option=${COMP_WORDS[COMP_CWORD - 1]} word=""
	elif [ "$3" = "=" ]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if [ -n "$option" ] && [ "$option" != --pid ]; then
		words=$("$1" --help | grep -oE -- "$option=[a-z-]+(\|[a-z-]+)+" | cut -d = -f 2 | tr '|' ' ')
	elif [ "${1##*/}" = prof-record ] && [[ $3 = -p || $option = --pid ]]; then
		words=$(cd /proc && echo [0-9]*)
	elif [[ $word == -* ]]; then
		words=$("$1" --help | grep -oE -- '--[a-z][a-z-]+=?' | sort -u)
	elif [ "${1##*/}" = prof-record ] && [ "$COMP_CWORD" = 1 ]; then
		words=$(compgen -c -- "$word")
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}
complete -o default -F _prof prof prof-record prof-diff
