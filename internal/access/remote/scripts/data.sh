# shellcheck shell=bash disable=SC2154
# Sets this member's data aside, and makes new data from a snapshot.

restore_dir() { echo "$state_dir/restore"; }

# receive SIZE SHA256 takes a snapshot from the bytes that follow the request.
receive() { receive_into "$(restore_dir)" snapshot.db "$@"; }

# receive_into DIRECTORY NAME SIZE SHA256 empties the directory first. Status 2 ends the session.
receive_into() {
	head -c "$3" <&8 | save_input "$1" "$2"
	case ${PIPESTATUS[*]} in
	'0 0') ;;
	0\ *) return 1 ;;
	*) return 2 ;;
	esac
	[[ $(sha256sum <"$1/$2") == "$4 "* ]] || fail "$2 was damaged on its way"
}

# It reads all of its input even if it fails, or the rest would be taken for requests.
save_input() {
	if ! { disk_is_ready && rm -rf "$1" && mkdir -p "$1" && chmod 700 "$1" && cat >"$1/$2"; }; then
		cat >/dev/null
		fail "cannot write to $1"
	fi
}

# unpack IMAGE FLAG... makes a data directory of it, with the etcdutl of that image.
unpack() {
	local dir
	dir=$(restore_dir)
	chown -R "$etcd_user:$etcd_user" "$dir" || return
	if ! runtime run --rm --network host --user "$etcd_user:$etcd_user" -v "$dir:$dir:z" "$1" /usr/local/bin/etcdutl \
		snapshot restore "$dir/snapshot.db" --data-dir "$dir/data" "${@:2}" &>"$run_dir/unpack" 8<&-; then
		fail "$(tail -n 1 "$run_dir/unpack")"
		return
	fi
	rm "$dir/snapshot.db" && sync -f "$dir"
}

# label_unpacked CLUSTER_ID tells a later run which restore the unpacked data is for.
label_unpacked() { write_whole "$(restore_dir)/cluster" "$1"; }

discard_unpacked() { rm -rf "$(restore_dir)"; }

adopt_unpacked() { mv -T "$(restore_dir)/data/member" "$etcd_data" && sync -f "$data_dir" && discard_unpacked; }

restore_note() { echo "$state_dir/restore.json"; }

forget_restore() { discard_unpacked && rm -f "$(restore_note)"; }

# reset_member keep|discard. A note that stayed would make the same restore pass for the rest of the earlier one.
reset_member() { rejoin "$1" && forget_restore; }

# discard_unused_snapshot is for the end of the session that received it. Without a note, no run can resume from it.
discard_unused_snapshot() { [[ -e $(restore_note) ]] || discard_unpacked; }

check_writable() { require_disk && write_whole "$state_dir/probe" probe && rm "$state_dir/probe"; }

# stop_for_restore REASON NOTE. The hold comes last, so that no cut leaves it on a running member.
stop_for_restore() {
	local was_running=
	systemctl is-active -q etcd-member.service && was_running=yes
	require_disk && write_whole "$(restore_note)" "$2" || return
	stop || fail "cannot stop etcd" || return
	place_hold "$1" && return
	[[ ! $was_running ]] || restart
	return 1
}

# move_for_restore REASON prints where the data went. The reason says first that it may have gone.
move_for_restore() { place_hold "$1" && set_aside; }

# database_path prints the member's database, or else the last one that the member has itself
# set aside in order to join. That may be weeks old, so it does not count once later data has been set aside.
database_path() {
	local aside path=$etcd_data/snap/db
	if [[ ! -s $path ]]; then
		path=$state_dir/earlier/snap/db
		for aside in "$state_dir"/aside-*/member/snap/db; do
			[[ ! $aside -nt $path ]] || return 0
		done
	fi
	[[ ! -s $path ]] || echo "$path"
}

# ask_hash URL prints the reply with its headers. etcd gives it to a peer even before it serves clients.
ask_hash() {
	curl -skf -D - --http1.1 --noproxy '*' --connect-timeout 4 -m 120 -X GET -d '{}' \
		--cert "$tls_dir/peer.crt" --key "$tls_dir/peer.key" "$1/members/hashkv"
}

# send_database PATH SECONDS prints a file's size, its bytes and then its hash, outside a session.
# With etcd's lock on it, which is free while etcd is down, the file cannot change. Without,
# the hash shows whether it has.
send_database() {
	local size
	exec 5<"$1" || exit
	flock -s -w "$2" 5
	size=$(stat -c %s "$1") || exit
	printf 'etcdgen-ready\n%s\n' "$size"
	head -c "$size" <&5 && sha256sum <"$1"
}
