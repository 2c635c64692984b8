# shellcheck shell=bash disable=SC2154
# Starts, stops and asks this member's etcd.

runtime_name() { sed -n 's/^RUNTIME=//p' "$etcd_env"; }

runtime() { "$(runtime_name)" "$@"; }

# A pull may take any time, so it ends with etcdgen rather than keep the lock.
pull() {
	local job
	runtime image inspect "$1" &>/dev/null && return
	"$(runtime_name)" pull -q "$1" &>"$run_dir/pull" 8<&- &
	job=$!
	while kill -0 $job 2>/dev/null; do
		# read exits with 1 when the connection has ended, and with more when it times out.
		read -rt 0.1 -u 8
		(($? == 1)) && kill $job
	done
	wait $job || fail "$(tail -n 3 "$run_dir/pull")"
}

version() { runtime run --rm --network none "$1" /usr/local/bin/etcd --version 8<&-; }

restart() { systemctl restart etcd-member.service; }

stop() { systemctl stop etcd-member.service; }

disable() { systemctl disable -q --now etcd-member.service; }

journal() { journalctl -u etcd-member.service -n 200 -o cat; }

# ask URL sends a request to this machine's etcd, as one of its peers.
ask() { curl -sk --http1.1 --noproxy '*' -m 4 --cert "$tls_dir/peer.crt" --key "$tls_dir/peer.key" "$1"; }

# listens HOST:PORT
listens() { [[ $(ss -Hltn src "$1") ]]; }

# place_hold REASON keeps etcd from starting, also after a reboot.
place_hold() { require_disk && write_whole "$hold_file" "$1"$'\n'; }

lift_hold() { rm -f "$hold_file" && sync "$state_dir"; }

release() { lift_hold && systemctl enable -q etcd-member.service && restart; }

# retire REASON stops etcd before it holds it, so that no failure leaves a running member held.
retire() { disable && place_hold "$1"; }

# rejoin keep|discard starts etcd without its data, and prints where that went. It
# places no hold: after a power cut at any point, etcd starts with all its data or with none.
rejoin() {
	local was_active=
	require_disk || return
	systemctl is-active -q etcd-member.service && was_active=1
	stop || return
	if ! "$1_data"; then
		[[ ! $was_active ]] || restart
		return 1
	fi
	release >/dev/null
}

keep_data() { set_aside; }

# A rename needs no room, and leaves etcd no half-deleted data to start from.
discard_data() {
	local discarded=$data_dir/discarded
	rm -rf "$discarded" || return
	[[ ! -e $etcd_data ]] || mv -T "$etcd_data" "$discarded" || return
	sync "$data_dir" && rm -rf "$discarded"
}
