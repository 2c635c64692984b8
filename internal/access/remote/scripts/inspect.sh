# shellcheck shell=bash disable=SC2154
# Describes the machine, and changes nothing. state.go reads the output.

# show TAG prints its input with the tag before each line.
show() {
	local line
	while IFS= read -r line || [[ $line ]]; do
		printf '%s\t%s\n' "$1" "$line"
	done
}

# show_file TAG PATH
show_file() {
	[[ ! -f $2 ]] || show "$1" <"$2"
}

show_flag() {
	printf 'flag\t%s\n' "$1"
}

has_lost_address() {
	local address
	address=$(sed -n 's/^PRIVATE_IP=//p' "$listen_env" 2>/dev/null)
	[[ $address && ! $(ip -o addr show to "$address" 2>&1) ]]
}

inspect() {
	local unit logs invocation=
	unit=$(systemctl show -p ActiveState,InvocationID,NRestarts etcd-member.service) || return
	show unit <<<"$unit"
	show_file etcd "$etcd_env"
	show_file earlier "$(saved_copy "$etcd_env")"
	show_file metadata "$metadata_env"
	show_file earliermetadata "$(saved_copy "$metadata_env")"
	show_file cluster "$cluster_env"
	show_file installed "$installed_env"
	show_file listen "$listen_env"
	if [[ $unit =~ InvocationID=([0-9a-f]+) ]]; then
		invocation=${BASH_REMATCH[1]}
		show_file started "$undo_dir/listen.$invocation"
	fi
	show_records "$invocation"
	show_file ca "$tls_dir/ca.crt"
	show_file hosts "$hosts_file"
	show_file hold "$hold_file"
	show_file record "$record_file"
	show_file pause "$state_dir/pause.json"
	show_file servercert "$tls_dir/server.crt"
	is_pending "$tls_dir/server.crt" && ! exists "$(saved_copy "$tls_dir/server.crt")" && show_flag firstkeys
	show_file peercert "$tls_dir/peer.crt"
	show_file pending "$undo_dir/index"
	show_file pendingunits "$undo_dir/units"
	[[ -e $undo_dir/cut-off ]] && show_flag cutoff
	show_file keys "$ssh_keys"
	show_file otherkeys "$other_ssh_keys"
	logs=("$etcd_data"/wal/*.wal)
	if [[ -e ${logs[0]} ]]; then
		show_flag data
		od -An -v -tx1 -N128 "${logs[-1]}" | show wal
	fi
	if [[ -s $etcd_data/snap/db ]]; then
		show_flag database
		od -An -v -tx1 -N64 "$etcd_data/snap/db" | show database
	fi
	[[ -e $hold_file ]] && show_flag held
	if [[ -e $agent_dir/etcdgen ]]; then
		show_flag agent
		show_file agent "$agent_dir/settings.json"
		systemctl is-active -q etcd-agent.service && show_flag agentruns
	fi
	grep -qsxE 'strategy = "periodic"|REBOOT_STRATEGY=reboot' "$zincati_config" "$locksmith_config" && show_flag staggered
	[[ -e $snapshot_timer ]] && show_file snapshotfailure "$snapshot_failure"
	has_lost_address && show_flag lostaddress
	disk_is_ready || show_flag unmounted
	hosts_is_plain_file || show_flag hostslink
}
