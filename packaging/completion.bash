#!/bin/bash
# Bash completion for vmscope. Commands and options come from the program's own --help.

_vmscope_help() {
	ARGP_HELP_FMT=rmargin=1000 "${COMP_WORDS[0]}" "$@" --help 2>/dev/null
}

# The choices that an option's help lists as "a, b or c".
_vmscope_choices() {
	_vmscope_help "$1" | grep -e "$2=" | grep -oE '([a-z]+, )+[a-z]+ or [a-z]+' | sed 's/,\| or//g'
}

_vmscope() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words i
	COMPREPLY=()
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return 0
	done
	# Bash splits --format=json into three words.
	[[ $word == = ]] && word=
	[[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
	if ((COMP_CWORD == 1)); then
		words="--help --version $(_vmscope_help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')"
	elif [[ $before == -p || $before == --pid ]]; then
		words=$(cd /proc && echo [0-9]*)
	elif [[ $before == --format || $before == --source || $before == --view ]]; then
		words=$(_vmscope_choices "${COMP_WORDS[1]}" "$before")
	elif [[ $word == -* ]]; then
		words=$(_vmscope_help "${COMP_WORDS[1]}" | sed -nE 's/^ {2,6}(-., )?(--[a-z-]+).*/\2/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _vmscope vmscope
