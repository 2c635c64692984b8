# shellcheck shell=bash disable=SC2154
# Sets this member's data aside, and makes new data from a snapshot.

restore_dir() { echo "$state_dir/restore"; }

# set_aside prints where the data went. Only member/ moves: its parent may be a mount point.
set_aside() {
	local to
	[[ -e $etcd_data ]] || return 0
	to=$(mktemp -d "$state_dir/aside-$(date -u +%Y%m%dT%H%M%SZ)-XXX") &&
		mv "$etcd_data" "$to/" && sync "$data_dir" "$to" && echo "$to"
}

# reset REASON is one request, so that it cannot be left half done.
reset() { place_hold "$1" && stop && set_aside && release >/dev/null; }

# receive SIZE SHA256 takes a snapshot from the bytes that follow the request.
receive() {
	local dir
	dir=$(restore_dir)
	head -c "$1" <&8 | save_snapshot "$dir" || return
	[[ $(sha256sum <"$dir/snapshot.db") == "$2 "* ]] || fail "the snapshot was damaged on its way"
}

# It reads all of its input even if it fails, or the rest would be taken for requests.
save_snapshot() {
	if ! { disk_is_ready && rm -rf "$1" && mkdir -p "$1" && chmod 700 "$1" && cat >"$1/snapshot.db"; }; then
		cat >/dev/null
		fail "cannot write to $1"
	fi
}

# unpack IMAGE FLAG... makes a data folder of it, with the etcdutl of that image.
unpack() {
	local dir
	dir=$(restore_dir)
	chown -R "$etcd_user:$etcd_user" "$dir" || return
	if ! runtime run --rm --network host --user "$etcd_user:$etcd_user" -v "$dir:$dir:z" "$1" /usr/local/bin/etcdutl \
		snapshot restore "$dir/snapshot.db" --data-dir "$dir/data" "${@:2}" &>"$run_dir/unpack" 8<&-; then
		fail "$(tail -n 1 "$run_dir/unpack")"
		return
	fi
	rm "$dir/snapshot.db"
}

discard_unpacked() { rm -rf "$(restore_dir)"; }

adopt_unpacked() { mv -T "$(restore_dir)/data/member" "$etcd_data" && sync -f "$data_dir" && discard_unpacked; }
