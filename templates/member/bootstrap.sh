# Returns when this member, which has no data, may found or join a cluster.
bootstrap() {
	local previous_answers=
	if has_trace; then
		own_mark=$trace_mark
	else
		set_aside unfinished
	fi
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
