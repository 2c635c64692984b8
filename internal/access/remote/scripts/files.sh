# shellcheck shell=bash disable=SC2154
# Replaces files so that they can be rolled back. From the first change until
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

# Beside its target, which gives it the same file system and SELinux label.
staged_copy() { echo "${1%/*}/.${1##*/}.new"; }

is_tls_file() { [[ $1 == "$tls_dir/"* ]]; }

# stage PATH MODE OWNER CONTENT. An empty owner keeps the present one.
stage() {
	local path=$1 mode=$2 owner=$3:$3 content=$4 new
	if is_tls_file "$path"; then
		require_disk || return
	fi
	if [[ ! $3 ]]; then
		owner=$(stat -Lc %u:%g "$path") || return
	fi
	new=$(staged_copy "$path")
	# On a live-booted member the directory is a link, and may not lead anywhere yet.
	mkdir -p "$(readlink -m "${path%/*}")" && rm -f "$new" &&
		(umask 077 && printf %s "$content" >"$new") && chown "$owner" "$new" && chmod "$mode" "$new" && sync "$new"
}

# copy FROM TO keeps the owner and the mode, but not the label.
copy() {
	(umask 077 && cat "$1" >"$2") && chown --reference="$1" "$2" && chmod --reference="$1" "$2" && sync "$2"
}

# copy_entry FROM TO copies a link as a link, and a directory without what it holds.
copy_entry() {
	rm -rf "$2" || return
	if [[ -L $1 ]]; then
		ln -sT -- "$(readlink "$1")" "$2" && chown -h "$(stat -c %u:%g "$1")" "$2"
	elif [[ -d $1 ]]; then
		mkdir "$2" && chown --reference="$1" "$2" && chmod --reference="$1" "$2"
	else
		copy "$1" "$2"
	fi
}

exists() { [[ -e $1 || -L $1 ]]; }

is_directory() { [[ -d $1 && ! -L $1 ]]; }

# remember PATH... keeps the oldest copy: the one that was last seen to work.
remember() {
	local path
	mkdir -p "$undo_dir" && chmod 700 "$undo_dir" || return
	for path; do
		grep -qsxF "$path" "$undo_dir/index" && continue
		rm -rf "$(saved_copy "$path")"
		if exists "$path"; then
			copy_entry "$path" "$(saved_copy "$path")" || return
		fi
		echo "$path" >>"$undo_dir/index" || return
	done
	sync "$undo_dir/index" "$undo_dir"
}

# replace +PATH... -PATH... moves staged files into place, and removes others.
replace() {
	local entry path tls_files=() directories=()
	for entry; do
		path=${entry:1}
		if [[ $entry == -* ]]; then
			remove_file "$path" || return
		elif is_tls_file "$path"; then
			tls_files+=("$path")
		else
			move_into_place "$(staged_copy "$path")" "$path" || return
			! type -P restorecon >/dev/null || restorecon "$path"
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
	if is_directory "$1" && [[ -d $2 ]]; then
		chown --reference="$1" "$2" && chmod --reference="$1" "$2" && rmdir "$1"
		return
	fi
	if [[ $1 -ef /dev/null ]]; then
		retire_unit "$2"
	fi
	mv -fT "$1" "$2" || ! rm -rf "$1"
}

remove_file() {
	if is_directory "$1"; then
		rmdir --ignore-fail-on-non-empty "$1"
	else
		retire_unit "$1"
		rm -f "$1"
	fi
}

# retire_unit PATH comes before a file is removed or masked, since systemctl can disable
# a unit only while its file exists. One that the system has too goes on with that file.
retire_unit() {
	if [[ ${1%/*} == "$unit_dir" && -f $1 && ! -e $system_root/usr/lib/systemd/system/${1##*/} ]]; then
		systemctl disable -q --now "${1##*/}"
	fi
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

swap() { remember "${@#[+-]}" && replace "$@"; }

roll_back() {
	local path entries=() removals=()
	disable_new_units
	touch "$undo_dir/index"
	while IFS= read -r path; do
		# etcdgen replaces it if it is a link or missing, which is not worth bringing back.
		if [[ $path == "$hosts_file" && (-L $(saved_copy "$path") || ! -e $(saved_copy "$path")) ]]; then
			continue
		elif exists "$(saved_copy "$path")"; then
			copy_entry "$(saved_copy "$path")" "$(staged_copy "$path")" || return
			entries+=("+$path")
		else
			removals=("-$path" "${removals[@]}") # a directory after what it holds
		fi
	done <"$undo_dir/index"
	replace "${entries[@]}" "${removals[@]}" && restore_units
}

commit() {
	[[ -d $undo_dir ]] || return 0
	rm -f "$undo_dir/index" && sync "$undo_dir" && rm -rf "$undo_dir"
}

hosts_is_plain_file() { [[ -e $hosts_file && ! -L $hosts_file ]]; }

# write_hosts CONTENT writes in place, since etcd's container has the file itself
# mounted. A link cannot be written, and replacing it takes a restart.
write_hosts() {
	if hosts_is_plain_file; then
		printf %s "$1" 1<>"$hosts_file" && truncate -s ${#1} "$hosts_file" && sync "$hosts_file"
	else
		stage "$hosts_file" 644 0 "$1" && swap "+$hosts_file"
	fi
}

# count_lines PATH LINE prints how often the file has exactly that line.
count_lines() { grep -csxF "$2" "$1" || true; }

# cluster_versions prints the cluster versions that etcd has stored in its database.
# Freed pages may still hold earlier ones.
cluster_versions() { grep -aoE 'clusterVersion3\.[0-9]+\.0' "$etcd_data/snap/db" 2>/dev/null || true; }
