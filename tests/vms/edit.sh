# shellcheck shell=bash
# Edits another project's source by anchors, so that none of its lines has to be kept here.

# edit FILE SED-SCRIPT: fails if the script changed nothing, as when a new version moved an anchor.
edit() {
	sed -E "$2" "$1" >"$1.edited"
	if cmp -s "$1" "$1.edited"; then
		echo "$1 has no place for: $2" >&2
		exit 1
	fi
	mv "$1.edited" "$1"
}
