# Exiting with 0 leaves the member stopped. With 1, systemd starts it again.
start() {
	# etcdgen holds a member back during a restore or a reset, and after its removal.
	if [[ -e $hold_file ]]; then
		grep . $hold_file || log "this member is on hold, and $hold_file gives no reason"
		exit 0
	fi
	trap 'stop_container; exit 0' TERM
	rm -rf $run_dir
	# etcd must be able to write here, and the sticky bit keeps it from replacing what is root's.
	install -d -m 1770 -o 0 -g 232 $data_dir
	mkdir -p $run_dir $data_dir/etcdgen

	wait_for_certificates
	keep_address
	wait_for_dns
	pull_image
	# A container outlives a power cut, and its name would be taken.
	remove_container
	if ! has_data; then
		bootstrap
	fi
	run_container

	if was_removed; then
		log "this member was removed and stays out; to rejoin, run etcdgen member reset"
		exit 0
	fi
	if join_has_failed; then
		back_off
	fi
	exit 1
}

# The peer key is the last of the files to be installed.
# Settings that came with it take a new start, or the user-data's etcd would get at the data.
wait_for_certificates() {
	[[ -s $tls_dir/peer.key ]] && return
	until [[ -s $tls_dir/peer.key ]]; do
		waiting "no certificates in $tls_dir; run etcdgen apply"
		# In the background, so that the restart by apply need not wait for it.
		pause &
		wait $!
	done
	exit 1
}

# The container gets a copy of resolv.conf, which DHCP may not have filled yet.
wait_for_dns() {
	until grep -q ^nameserver /etc/resolv.conf || [[ $(resolve "$own_url") ]]; do
		waiting "no DNS server is set"
		pause
	done
}
