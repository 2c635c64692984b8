# shellcheck shell=bash disable=SC2154
# Starts, stops and asks this member's etcd.

runtime_name() { sed -n 's/^RUNTIME=//p' "$etcd_env"; }

runtime() { "$(runtime_name)" "$@"; }

restart() {
	if [[ -e $run_dir/restart-docker ]]; then
		stop && systemctl restart docker.service && rm "$run_dir/restart-docker" || return
	fi
	systemctl restart etcd-member.service
}

stop() { systemctl stop etcd-member.service; }

disable() { systemctl disable -q --now etcd-member.service; }

enable_etcd() { systemctl enable -q etcd-member.service; }

# ask URL [SECONDS] sends a request to this machine's etcd, as one of its peers.
ask() { curl -sk --http1.1 --noproxy '*' -m "${2:-4}" --cert "$tls_dir/peer.crt" --key "$tls_dir/peer.key" "$1"; }

# listens HOST:PORT
listens() { [[ $(ss -Hltn src "$1") ]]; }

# place_hold REASON keeps etcd from starting, also after a reboot.
place_hold() { require_disk && write_whole "$hold_file" "$1"$'\n'; }

lift_hold() { rm -f "$hold_file" && sync "$state_dir"; }

release() { lift_hold && enable_etcd && restart; }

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
