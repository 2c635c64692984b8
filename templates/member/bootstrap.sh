# The first entry of a write-ahead log adds a member. An etcd that was cut off
# before it stored that entry has promised nothing, and cannot start from what
# it left. Whatever is in doubt counts as data.
has_data() {
	local logs
	mapfile -t logs < <(compgen -G "$data_dir/member/wal/*.wal")
	if ((${#logs[@]} == 0)); then
		return 1
	fi
	# After a snapshot the first entries may be gone.
	if ((${#logs[@]} > 1)) || compgen -G "$data_dir/member/snap/*.snap" >/dev/null; then
		return 0
	fi
	# grep exits with 1 if there is no match, and with 2 if it cannot read the log.
	grep -qs peerURLs "${logs[0]}"
	(($? != 1))
}

set_unfinished_start_aside() {
	if [[ -e $data_dir/member ]]; then
		mv -T --backup=numbered $data_dir/member $data_dir/etcdgen/unfinished
	fi
}

# Returns when this member, which has no data, may found or join a cluster.
bootstrap() {
	local previous_answers=
	while true; do
		if [[ ! $listener_pid ]]; then
			start_listener
		fi
		require_listener
		start_round

		if ! own_name_leads_here; then
			waiting "this member's name must lead to this machine"
		elif any_peer_runs_etcd; then
			try_to_join && return
		else
			try_to_found "$previous_answers" && return
		fi
		previous_answers=$(all_answers)
		pause
	done
}

# Otherwise this may be a second machine with a running member's config.
own_name_leads_here() {
	[[ ${answers[$own_url]:-} == "$ANSWER" ]]
}

any_peer_runs_etcd() {
	local url
	for url in "${round_urls[@]}"; do
		runs_etcd "$url" && return
	done
	return 1
}
