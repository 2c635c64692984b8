# shellcheck shell=bash disable=SC2154
# Starts, stops and asks this member's etcd.

runtime_name() { sed -n 's/^RUNTIME=//p' "$etcd_env"; }

runtime() { "$(runtime_name)" "$@"; }

disable() { systemctl disable -q --now etcd-member.service; }

# ask URL [SECONDS] sends a request to this machine's etcd, as one of its peers.
ask() { curl -sk --http1.1 --noproxy '*' -m "${2:-4}" --cert "$tls_dir/peer.crt" --key "$tls_dir/peer.key" "$1"; }

# listens HOST:PORT
listens() { [[ $(ss -Hltn src "$1") ]]; }

# place_hold REASON keeps etcd from starting, also after a reboot.
place_hold() { require_disk && write_whole "$hold_file" "$1"$'\n'; }

# retire REASON stops etcd before it holds it, so that no failure leaves a running member held.
retire() { disable && place_hold "$1"; }

# A rename needs no room, and leaves etcd no half-deleted data to start from.
discard_data() {
	local discarded=$data_dir/discarded
	rm -rf "$discarded" || return
	# Under its own name, database_path would take it for the member's last data.
	[[ ! -e $state_dir/earlier ]] || mv -T "$state_dir/earlier" "$(mktemp -u "$state_dir/earlier.~XXXXXX~")" || return
	[[ ! -e $etcd_data ]] || mv -T "$etcd_data" "$discarded" || return
	sync "$data_dir" && rm -rf "$discarded"
}
