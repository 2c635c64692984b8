# Returns when this member is a voter.
promote() {
	until [[ -e $data_dir/member ]]; do
		waiting "etcd has not started yet; etcd-member.service logs why"
		sleep 0.2
	done
	SECONDS=0
	until try_to_promote; do
		pause
	done
	rm -f $delay_file
	start_round
	log "this member is a voter$notes"
}

# Succeeds if this member is a voter or has become one. Otherwise it logs why not.
try_to_promote() {
	local status curl_status id reply
	notes=
	status=$(request_own_etcd "${ETCD_ADVERTISE_CLIENT_URLS%%,*}/v3/maintenance/status" -d '{}')
	curl_status=$?
	# Without a quorum etcd accepts a client's connection and never serves it.
	if ((curl_status == curl_timed_out)); then
		start_round
		waiting "etcd has no quorum"
		# So it does after a snapshot, which it counts as applied only with the next entry: it refuses
		# the request that ends its own start while it seems 5,000 behind. An idle cluster adds none.
		add_log_entry
		return 1
	fi
	if is_not_from_gateway "$status"; then
		status=$(own_entry)
	fi
	if ! is_success "$status"; then
		waiting "this member's etcd does not serve clients yet"
		return 1
	fi
	if [[ $status != *isLearner* ]]; then
		return
	fi

	# A learner does not serve the membership API, so the voters are asked.
	id=$(jq -r .header.member_id <<<"$status")
	if ! reply=$(call_voters promote "{\"ID\":\"$id\"}"); then
		waiting "$reply"
		return 1
	fi
	# etcd stores that an entry is committed only with the next one, so a power cut on an idle
	# cluster would make this member a learner again.
	add_log_entry
}

# Listing the alarms changes nothing, and works under either.
add_log_entry() {
	call_voters alarm '{}' >/dev/null || :
}

# call_voters ACTION BODY is membership_api for the other voters that this member's etcd lists.
call_voters() {
	local endpoints
	mapfile -t endpoints < <(voters "$(request_own_etcd "$own_url/members")" | awk -v own="$own_url" '$1 != own { print $2 }')
	membership_api "$@" "${endpoints[@]}"
}

# Connects to this machine, wherever the name in the URL may lead.
request_own_etcd() {
	request --connect-to "::$listen_host:" "$@"
}
