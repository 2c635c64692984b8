# shellcheck shell=bash disable=SC2154
# Measures the machine for doctor. probe.go reads the output.

clock() { date +%s.%N; }

# probe_fsync appends as etcd's log does, and prints dd's report of each write.
probe_fsync() {
	local file block status=0
	require_disk || return
	file=$(data_file_system)/.etcdgen-probe
	SECONDS=0
	for ((block = 0; block < 200 && SECONDS < 5 && status == 0; block++)); do
		dd if=/dev/zero of="$file" bs=2300 count=1 seek=$block conv=notrunc,fdatasync oflag=nofollow
		status=$?
	done
	rm -f "$file"
	return $status
}

# disk_histograms URL prints what etcd has measured itself.
disk_histograms() { ask "$1/metrics" | grep -E 'etcd_disk_(wal_fsync|backend_commit)_duration_seconds'; }

# link_of ADDRESS describes the interface that has it.
link_of() {
	local device
	read -r _ device _ < <(ip -o addr show to "$1") && ip -o link show dev "$device"
}

# probe_path ADDRESS PAYLOAD HOST:PORT sends small packets, packets that fill the MTU, and a connection.
probe_path() {
	ping -nq -c 5 -i 0.2 -W 1 "$1" 2>&1 | show small
	ping -nq -c 3 -i 0.2 -W 1 -M 'do' -s "$2" "$1" 2>&1 | show large
	{ socat -u /dev/null "TCP:$3,connect-timeout=3" && echo connected; } 2>&1 | show tcp
}

firewall() { nft list table inet etcdgen; }

# collect UNIT... prints what a bug report needs. Nothing here reads a key or etcd's data.
collect() {
	local file
	journalctl -u etcd-member.service "${@/#/--unit=}" -n 5000 --no-pager | show journal.txt
	for file in "$etcd_env" "$cluster_env" "$metadata_env" "$installed_env" "$record_file" \
		"$hosts_file" "$tls_dir"/{ca,server,peer}.crt "$agent_dir/settings.json"; do
		show_file "${file##*/}" "$file"
	done
	show_file listen.env "$listen_env"
	{
		uname -a
		cat /etc/os-release
		ip addr
		ip route
		ip -6 route
		firewall
		df "$(data_file_system)"
	} 2>&1 | show system.txt
}
