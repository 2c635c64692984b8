# shellcheck shell=bash disable=SC2154
# Takes back what systemctl has done to the links among the units. $undo_dir/system is their directory as it was before.

# save_links leaves no half copy. A later run must not take one, since it would hold the changes of the first.
save_links() {
	[[ ! -e $undo_dir/units && -d $unit_dir ]] || return 0
	rm -rf "$undo_dir/system"{,.new} && cp -RP "$unit_dir/" "$undo_dir/system.new" && mv -T "$undo_dir/system"{.new,} && sync "$undo_dir"
}

# links_to DIRECTORY UNIT... prints the links there by which others want or require the units or their instances, and their aliases.
links_to() {
	local link name units=" ${*:2} "
	for link in "$1"/* "$1"/*/*; do
		[[ -L $link && ! -L ${link%/*} ]] || continue
		name=${link##*/}
		if [[ $units == *" $name "* && $link != "$1/$name" ]] ||
			{ name=$(readlink "$link") && name=${name##*/} && [[ $units == *" $name "* && $link != "$1/$name" ]]; }; then
			echo "${link#"$1"/}"
		fi
	done
}

# restore_links [LIST] gives the remembered units, and those that are switched along with them, the links that they had,
# apart from the paths in that file. A pending path is put right along with the files.
restore_links() {
	local name link units=() before=$undo_dir/system changed=
	[[ -d $before && -e $undo_dir/switched ]] || return 0
	while read -r name _; do
		units+=("$name")
	done <"$undo_dir/units"
	read -ra units < <(with_also "${units[@]}")
	while IFS= read -r name; do
		link=$unit_dir/$name
		[[ $(readlink "$link") != "$(readlink "$before/$name")" ]] || continue
		if is_pending "$link" || grep -qsxF "$link" "${1:-/dev/null}"; then
			continue
		elif [[ -L $before/$name ]]; then
			mkdir -p "${link%/*}" && copy_entry "$before/$name" "$link" && relabel "$link"
		else
			rm "$link"
		fi || return
		changed=yes
	done < <(links_to "$unit_dir" "${units[@]}" && links_to "$before" "${units[@]}")
	[[ ! $changed ]] || systemctl daemon-reload
}
