# shellcheck shell=bash disable=SC2154
# Changes files so that they can be rolled back. From the first change until
# commit, $undo_dir/index lists the changed paths and $undo_dir holds what they
# were. So the member itself knows of a change that has not been seen to work.

# A hash names the copy where the path would be too long for a name, or could stand for two.
saved_copy() {
	local name=${1//\//%}
	if ((${#1} > 255)) || [[ $1 == *%* ]]; then
		name=$(sha256sum <<<"$1")
		name=${name%% *}
	fi
	echo "$undo_dir/$name"
}

# A path that is changed in place has a file here with its earlier attributes. Only if its text
# changes does it have a saved copy, and that file then holds the offset and the length
# of the old text, and from its second line on the new text.
saved_attributes() {
	local copy
	copy=$(saved_copy "$1")
	echo "$undo_dir/in-place/${copy##*/}"
}

# A file that an edit has made is removed again only if nobody else has written to it.
was_created() { grep -qsxF "$1" "$undo_dir/created"; }

is_pending() { grep -qsxF "$1" "$undo_dir/index"; }

# committed PATH... prints two lines for each pending path: where its content, and where its attributes, of the last commit are.
committed() {
	local path copy attributes
	for path; do
		copy=$(saved_copy "$path") attributes=$(saved_attributes "$path")
		if [[ ! -e $attributes ]]; then
			attributes=$copy
		elif exists "$copy"; then
			copy=$run_dir/${copy##*/}
			(umask 077 && text_before "$path" >"$copy") || return
		else
			copy=$path
		fi
		if [[ -e $attributes && $attributes != "$copy" ]] && was_created "$path"; then
			attributes=$path
			[[ -s $copy ]] || copy=$undo_dir/absent attributes=$undo_dir/absent
		fi
		printf '%s\n' "$copy" "$attributes"
	done
}

# save_whole PATH leaves no half copy, which would pass for the file.
save_whole() { copy_entry "$1" "$undo_dir/copy" && mv -fT "$undo_dir/copy" "$(saved_copy "$1")"; }

# save_edited PATH makes a whole copy of how a file was that is no longer only changed in place.
save_edited() {
	local copy
	copy=$(saved_copy "$1")
	if [[ -f $copy ]]; then
		text_before "$1" >"$undo_dir/copy" && sync "$undo_dir/copy" && mv -fT "$undo_dir/copy" "$copy"
	elif exists "$1"; then
		save_whole "$1"
	fi || return
	if was_created "$1"; then
		if [[ -s $copy ]]; then copy_attributes "$1" "$copy"; else rm -f "$copy"; fi
	elif exists "$copy"; then
		copy_attributes "$(saved_attributes "$1")" "$copy"
	fi
}

# remember +PATH... -PATH... =PATH... ~PATH... keeps the oldest copy: the one that was last seen to work.
remember() {
	local entry path copy attributes
	mkdir -p "$undo_dir/in-place" && chmod 700 "$undo_dir" && open_boot "${@#?}" || return
	for entry; do
		path=${entry:1}
		copy=$(saved_copy "$path")
		attributes=$undo_dir/in-place/${copy##*/}
		if ! is_pending "$path"; then
			rm -rf "$copy" "$attributes"
			if [[ $entry == [=~]* ]]; then
				: >"$attributes" || return
				if exists "$path"; then copy_attributes "$path" "$attributes"; else echo "$path" >>"$undo_dir/created"; fi || return
			elif exists "$path"; then
				copy_entry "$path" "$copy" || return
			fi
			echo "$path" >>"$undo_dir/index" || return
		fi
		if [[ $entry == [=~]* ]] && ! exists "$path"; then
			(umask 077 && : >"$path") && relabel "$path" || return
		fi
		if [[ -e $attributes && $entry == '~'* ]]; then
			exists "$copy" || save_whole "$path" || return
		elif [[ -e $attributes && $entry != =* ]]; then
			save_edited "$path" && rm "$attributes" || return
		fi
	done
	sync "$undo_dir/index" "$undo_dir" "$undo_dir/in-place"
}

# swap +PATH... -PATH... moves staged entries into place, and removes others.
swap() { remember "$@" && replace "$@"; }

# edit PATH MODE OWNER [OFFSET LENGTH] sets the attributes, and puts the staged text in the place of those
# bytes. Like Ignition it writes in place, and it never touches what comes before them.
edit() {
	local staged offset=$4
	if (($# > 3)); then
		staged=$(staged_copy "$1")
		remember "~$1" || return
		(($5)) || offset=$(stat -c %s "$1")
		# A path that has been replaced whole is brought back whole.
		if [[ -e $(saved_attributes "$1") ]]; then
			{ echo "$offset $5" && cat "$staged"; } >"$(saved_attributes "$1")" && sync "$(saved_attributes "$1")" || return
		fi
		tail -c "+$((offset + $5 + 1))" "$1" >>"$staged" || return
		{ ((!$5)) || truncate -s "$offset" "$1"; } && cat "$staged" >>"$1" && sync "$1" && rm "$staged" || return
	fi
	remember "=$1" && set_attributes "$1" "$2" "$3"
}

# holds_at PATH OFFSET TEXT
holds_at() { cmp -s -i "$2:0" -n "${#3}" "$1" <(printf %s "$3"); }

# text_before PATH prints the file without the edit, if that came to be made, and with all that others have changed since.
text_before() {
	local copy offset length old new text
	copy=$(saved_copy "$1")
	{ read -r offset length && IFS= read -rd '' new; } <"$(saved_attributes "$1")"
	IFS= read -rd '' old < <(tail -c "+$((offset + 1))" "$copy" | head -c "${length:-0}")
	if [[ ! -f $1 ]] || { [[ $length -gt 0 && $(stat -c %s "$1") == "$offset" ]] && cmp -s -n "$offset" "$copy" "$1"; }; then
		cat "$copy" # the edit was cut off halfway
	# One of the two texts may start with the other, so the longer is looked for first.
	elif [[ ! $offset ]] || { ((${#old} > ${#new})) && holds_at "$1" "$offset" "$old"; }; then
		cat "$1"
	elif [[ $new ]] && holds_at "$1" "$offset" "$new" || { [[ ! $new ]] && cmp -s -n "$offset" "$copy" "$1"; }; then
		head -c "$offset" "$1" && printf %s "$old" && tail -c "+$((offset + ${#new} + 1))" "$1"
	elif ! IFS= read -rd '' text <"$1" && [[ $new && $text == *"$new"* && (${#old} -lt ${#new} || $text != *"$old"*) ]]; then
		printf %s "${text%"$new"*}$old${text##*"$new"}"
	else
		cat "$1"
	fi
}

revert_text() {
	text_before "$1" >"$undo_dir/copy" && overwrite "$1" "$undo_dir/copy" && sync "$undo_dir/copy" &&
		mv -fT "$undo_dir/copy" "$(saved_copy "$1")" && : >"$(saved_attributes "$1")"
}

replace() {
	local entry path tls_files=() directories=()
	for entry; do
		path=${entry:1}
		if [[ $entry == -* ]]; then
			remove_entry "$path" || return
		elif [[ ${path%/*} == "$tls_dir" && ! -d $(staged_copy "$path") ]]; then
			tls_files+=("$path")
		else
			move_into_place "$(staged_copy "$path")" "$path" || return
		fi
	done
	for entry; do
		path=${entry:1}
		[[ -d ${path%/*}/ ]] && directories+=("${path%/*}/")
	done
	((!${#tls_files[@]})) || replace_tls_files "${tls_files[@]}" || return
	((!${#directories[@]})) || sync "${directories[@]}"
}

# move_into_place STAGED PATH gives a directory that exists only its owner and mode.
move_into_place() {
	if is_directory "$1" && is_directory "$2"; then
		copy_attributes "$1" "$2" && rmdir "$1"
		return
	fi
	if [[ $1 -ef /dev/null ]]; then
		retire_unit "$2"
	fi
	mv -fT "$1" "$2" || ! rm -rf "$1" || return
	relabel "$2"
}

relabel() { ! type -P restorecon >/dev/null || restorecon "$1" || true; }

remove_entry() {
	if is_directory "$1"; then
		rmdir --ignore-fail-on-non-empty "$1"
	elif exists "$1"; then
		retire_unit "$1"
		rm -f "$1"
	fi
}

# retire_unit PATH comes before a file is removed or masked, since systemctl can disable
# a unit only while its file exists. One that has another file goes on with that.
# It is disabled first, or stopping it would stop the units that its RequiredBy= names.
retire_unit() {
	local unit=${1##*/} other=$local_unit_dir
	if [[ ${1%/*} -ef $other ]]; then
		other=$unit_dir
	elif [[ ${1%/*} != "$unit_dir" ]]; then
		return 0
	fi
	if [[ -f $1 ]] && ! is_alias "$1" && [[ ! -f $other/$unit && ! -e $system_root/usr/lib/systemd/system/$unit ]]; then
		note_switched "$unit" && disable_unit "$unit" && stop_unit "${unit/@./@*.}" >/dev/null
	fi
}

# systemctl takes an alias for the unit that it leads to. An instance may be a link to its template.
is_alias() {
	local target
	[[ -L $1 ]] && target=$(readlink -f "$1") &&
		[[ $target == */systemd/system/* && $target != */"${1##*/}" && $target != *@.* ]]
}

# etcd reads a certificate and its key at each handshake, and its container has
# the directory itself mounted. So one process renames them all, back to back.
replace_tls_files() {
	local path batch=()
	rm -rf "$tls_dir/.new" && mkdir "$tls_dir/.new" || return
	for path; do
		batch+=("$tls_dir/.new/${path##*/}")
		mv "$(staged_copy "$path")" "${batch[-1]}" || return
	done
	mv -f -t "$tls_dir/" "${batch[@]}" && rmdir "$tls_dir/.new"
}

# is_displaced PATH is true below a link that a run has replaced or made, since the path then leads somewhere else.
is_displaced() {
	local directory=$1
	while directory=${directory%/*} && [[ $directory ]]; do
		[[ -L $directory ]] && is_pending "$directory" && return
	done
	return 1
}

# revert PATH... puts pending paths back as they were. They stay pending. What is new goes first,
# with each directory after what it holds, and then the rest comes back in the opposite order.
# It goes on after a failure, since the way to the member may depend on a later path.
revert() {
	local path paths tls_files=() failed=
	(($#)) || return 0
	open_boot "$@" || failed=" /boot"
	mapfile -t paths < <(printf '%s\n' "$@" | sort -r)
	for path in "${paths[@]}"; do
		is_displaced "$path" || remove_if_new "$path" || failed+=" $path"
	done
	mapfile -t paths < <(printf '%s\n' "$@" | sort)
	for path in "${paths[@]}"; do
		is_displaced "$path" || bring_back "$path" || failed+=" $path"
	done
	# A certificate must not come back without its key.
	[[ $failed == *" $tls_dir/"* ]] || replace "${tls_files[@]}" || failed+=" $tls_dir"
	restore_links "$run_dir/kept-units" && [[ ! $failed ]]
}

# The members' names are needed whatever is rolled back, so a link or the lack of a file is not brought back in their place.
is_replaced_hosts() { [[ $1 == "$hosts_file" && -e $undo_dir/hosts-replaced ]]; }

remove_if_new() {
	if [[ -e $(saved_attributes "$1") ]]; then
		[[ ! -f $(saved_copy "$1") ]] || revert_text "$1" || return
		! was_created "$1" || [[ -s $1 ]] || rm -f "$1"
	elif ! is_replaced_hosts "$1" && ! exists "$(saved_copy "$1")"; then
		replace "-$1"
	fi
}

# bring_back PATH leaves etcd's certificates and keys to its caller, in tls_files.
bring_back() {
	local copy
	copy=$(saved_copy "$1")
	if [[ -e $(saved_attributes "$1") ]]; then
		was_created "$1" || ! exists "$1" || copy_attributes "$(saved_attributes "$1")" "$1"
	elif ! exists "$copy" || is_replaced_hosts "$1"; then
		return 0
	elif [[ ${1%/*} == "$tls_dir" && -f $copy && -f $1 ]]; then
		stage_copy "$1" "$copy" && tls_files+=("+$1")
	else
		# A rename does not exchange a directory for anything else.
		if is_directory "$copy"; then
			is_directory "$1" || remove_entry "$1" || return
		elif is_directory "$1"; then
			rmdir "$1" || return
		fi
		stage_copy "$1" "$copy" && replace "+$1"
	fi
}

roll_back() {
	local status=0
	roll_back_files || status=1
	restore_units && return $status
}

roll_back_files() {
	local paths=()
	disable_new_units
	discard_staged
	[[ ! -e $undo_dir/index ]] || mapfile -t paths <"$undo_dir/index"
	revert "${paths[@]}"
}

commit() {
	discard_staged
	[[ -d $undo_dir ]] || return 0
	rm -f "$run_dir"/%* "$undo_dir/index" && sync "$undo_dir" && remove_network_guard && rm -rf "$undo_dir" && start_dependents
}

# discard_empty_change removes what a run has prepared if it then changed nothing. No later
# run would, and the agent neither reboots nor repairs a member that has $undo_dir.
discard_empty_change() {
	[[ ! -d $undo_dir || -e $undo_dir/index || -e $undo_dir/units || -e $(started_listen_addresses) ]] || commit
}

# overwrite PATH FROM writes in place, and at no time leaves the file empty.
overwrite() { cat "$2" 1<>"$1" && truncate -r "$2" "$1" && sync "$1"; }

hosts_is_plain_file() { [[ -e $hosts_file && ! -L $hosts_file ]]; }

# write_hosts takes the staged file. It writes in place, since etcd's container has the file
# itself mounted. A link cannot be written, and replacing it takes a restart.
write_hosts() {
	if hosts_is_plain_file; then
		overwrite "$hosts_file" "$(staged_copy "$hosts_file")" && discard_staged
	else
		swap "+$hosts_file" && touch "$undo_dir/hosts-replaced"
	fi
}
