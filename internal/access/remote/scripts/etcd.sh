# shellcheck shell=bash disable=SC2154
# Starts, stops and asks this member's etcd, and handles its data.

work=$data/etcdgen/restore

runtime() { "$(setting /etc/etcd/etcd.env RUNTIME)" "$@"; }

# A pull may take any time, so it ends with etcdgen rather than keep the lock.
pull() {
	local job
	runtime image inspect "$1" &>/dev/null && return
	"$(setting /etc/etcd/etcd.env RUNTIME)" pull -q "$1" &>"$run/pull" 8<&- &
	job=$!
	while kill -0 $job 2>/dev/null; do
		read -rt 0.1 -u 8
		(($? == 1)) && kill $job
	done
	wait $job || fail "$(tail -n 3 "$run/pull")"
}

version() { runtime run --rm --network none "$1" /usr/local/bin/etcd --version 8<&-; }

restart() { systemctl restart etcd-member.service; }

journal() { journalctl -u etcd-member.service -n 200 -o cat; }

# ask URL puts a question to this machine's etcd, as one of its peers.
ask() { curl -sk --http1.1 --noproxy '*' -m 4 --cert "$tls/peer.crt" --key "$tls/peer.key" "$1"; }

# listens HOST:PORT
listens() { [[ $(ss -Hltn src "$1") ]]; }

# place_hold REASON keeps etcd from starting, also after a reboot.
place_hold() {
	disk_ready || fail "the data disk is not mounted" || return
	mkdir -p "$data/etcdgen" && echo "$1" >"$hold" && sync "$hold" "$data/etcdgen"
}

lift_hold() { rm -f "$hold" && sync "$data/etcdgen"; }

stop() { systemctl stop etcd-member.service; }

disable() { systemctl disable -q --now etcd-member.service; }

release() { lift_hold && systemctl enable -q etcd-member.service && systemctl restart etcd-member.service; }

# set_aside prints where the data went. Only member/ moves: its parent may be a mount point.
set_aside() {
	local to
	[[ -e $data/member ]] || return 0
	to=$(mktemp -d "$data/etcdgen/aside-$(date -u +%Y%m%dT%H%M%SZ)-XXX") &&
		mv "$data/member" "$to/" && sync "$data" "$to" && echo "$to"
}

# reset REASON is one request, so that it cannot be left half done.
reset() { place_hold "$1" && stop && set_aside && release >/dev/null; }

# receive SIZE SHA256 takes a snapshot from the bytes that follow the request.
receive() {
	head -c "$1" <&8 | {
		disk_ready && rm -rf "$work" && mkdir -p "$work" && chmod 700 "$work" && cat >"$work/snapshot.db" ||
			{ cat >/dev/null && fail "cannot write to $work"; }
	} || return
	[[ $(sha256sum <"$work/snapshot.db") = "$2 "* ]] || fail "the snapshot was damaged on its way"
}

# unpack IMAGE FLAG... makes a data folder of it, with the etcdutl of that image.
unpack() {
	chown -R 232:232 "$work" &&
		runtime run --rm --network host --user 232:232 -v "$work:$work:z" "$1" /usr/local/bin/etcdutl \
			snapshot restore "$work/snapshot.db" --data-dir "$work/data" "${@:2}" &>"$run/unpack" 8<&- ||
		fail "$(tail -n 1 "$run/unpack")" || return
	rm "$work/snapshot.db"
}

discard_unpacked() { rm -rf "$work"; }

adopt_unpacked() { mv -T "$work/data/member" "$data/member" && sync -f "$data" && discard_unpacked; }
