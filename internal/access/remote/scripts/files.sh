# shellcheck shell=bash disable=SC2154
# Reads files, and stages new ones beside them.

exists() { [[ -e $1 || -L $1 ]]; }

is_directory() { [[ -d $1 && ! -L $1 ]]; }

# describe PATH... prints a line for each with its directory's real path. Then, for each that exists, come its
# number, its type, mode, size and owners, and the hash of any content. A process for each would be most of an apply.
describe() {
	local path i=0 present=() numbers=() files=() directories=()
	for path; do
		directories+=("${path%/*}/")
		exists "$path" && present+=("$path") numbers+=("$i")
		[[ -f $path && ! -L $path ]] && files+=("$path")
		i=$((i + 1))
	done
	in_batches readlink -m -- -- "${directories[@]}" || return
	echo "${numbers[*]}"
	in_batches stat -c '%f %s %u %g %U %G' -- "${present[@]}" && in_batches sha256sum -b -- -- "${files[@]}" || return
	for path in "${present[@]}"; do
		[[ ! -L $path ]] || readlink -n -- "$path" | sha256sum
	done
}

# in_batches PROGRAM OPTION OPTION -- ARGUMENT... stays below the limit on a command line.
in_batches() { (($# == 4)) || printf '%s\0' "${@:5}" | xargs -0 "${@:1:3}"; }

# read_files PATH... prints a line for each, in base64, which keeps its last newline.
read_files() {
	local path
	for path; do
		[[ ! -f $path ]] || base64 -w0 "$path" || return
		echo .
	done
}

# open_boot PATH... makes /boot writable if one of them is there. Fedora CoreOS mounts it read-only.
open_boot() {
	local path boot=$system_root/boot
	for path; do
		[[ $path == "$boot"/* && -d $boot && ! -w $boot ]] || continue
		: >"$run_dir/boot-opened" && mount -o remount,rw "$boot" || return
	done
}

# close_boot closes only this mount, since an update of the system may be writing through its own.
close_boot() {
	[[ ! -e $run_dir/boot-opened ]] || { mount -o remount,bind,ro "$system_root/boot" && rm "$run_dir/boot-opened"; } || true
}

# Beside its target, which gives it the same file system and SELinux label.
staged_copy() { echo "${1%/*}/.${1##*/}.new"; }

# prepare_staged PATH sets staged to where its new version goes, and lists that for discard_staged.
prepare_staged() {
	local directory=${1%/*}/
	staged=$directory.${1##*/}.new
	[[ $1 != "$tls_dir/"* && $1 != "$data_dir/"* ]] || require_disk || return
	open_boot "$1" || return
	# On a live-booted member the directory may be a link that leads nowhere yet.
	[[ -d $directory ]] || mkdir -p "$(readlink -m "$directory")" || return
	[[ $directory != "$originals_dir/" ]] || chmod 700 "$directory" || return
	! exists "$staged" || rm -rf "$staged" || return
	# A full disk must not keep a file from being written to another.
	echo "$staged" 2>/dev/null >>"$undo_dir.staged" || true
}

# discard_staged removes what was staged and has not been moved into place, as by a run that was cut off.
# It comes at the start and the end of every change, so it also closes /boot.
discard_staged() {
	local staged
	if [[ -e $undo_dir.staged ]]; then
		while IFS= read -r staged; do
			[[ $staged != */.*.new ]] || ! exists "$staged" || { open_boot "$staged" && rm -rf "$staged"; }
		done <"$undo_dir.staged"
		rm -f "$undo_dir.staged" || return
	fi
	close_boot
}

# create PATH writes its input to a new file. Unlike a redirection, it follows no link that etcd's user has put there.
create() { (umask 077 && exec dd of="$1" conv=excl bs=64K status=none); }

# set_attributes PATH MODE OWNER. Five digits also clear a directory's setgid bit.
set_attributes() {
	local mode=0000$2
	chown -h "$3" "$1" && { [[ -L $1 ]] || chmod "${mode: -5}" "$1"; }
}

# receive_file PATH MODE OWNER SIZE SHA256 stages the bytes that follow the request. Status 2 ends the session.
receive_file() {
	local staged status
	# All of the input is read even after a failure, or the rest would be taken for requests.
	prepare_staged "$1" || staged=/dev/full
	head -c "$4" <&8 | { create "$staged" || ! cat >/dev/null; }
	status=${PIPESTATUS[*]}
	[[ $status == 0\ * ]] || return 2
	[[ $staged != /dev/full ]] || return 1
	if ! { [[ $status == '0 0' && $(sha256sum <"$staged") == "$5 "* ]] && set_attributes "$staged" "$2" "$3" && sync "$staged"; }; then
		rm -f "$staged"
		return 1
	fi
}

# stage_link PATH MODE OWNER TARGET
stage_link() {
	local staged
	prepare_staged "$1" && ln -sT -- "$4" "$staged" && set_attributes "$staged" "$2" "$3"
}

# stage_directory PATH MODE OWNER
stage_directory() {
	local staged
	prepare_staged "$1" && mkdir "$staged" && set_attributes "$staged" "$2" "$3"
}

# stage_copy PATH FROM
stage_copy() {
	local staged
	prepare_staged "$1" && copy_entry "$2" "$staged"
}

# copy_entry FROM TO keeps the owner and the mode, but not the label. It copies a link as a link,
# and a directory without what it holds.
copy_entry() {
	rm -rf "$2" || return
	if [[ -L $1 ]]; then
		ln -sT -- "$(readlink "$1")" "$2" && chown -h "$(stat -c %u:%g "$1")" "$2"
	elif [[ -d $1 ]]; then
		mkdir "$2" && copy_attributes "$1" "$2"
	else
		create "$2" <"$1" && copy_attributes "$1" "$2" && sync "$2"
	fi
}

copy_attributes() { chown --reference="$1" "$2" && chmod --reference="$1" "$2"; }
