# The client URLs of the voters that have accepted this member.
join_endpoints=()

# Joins the cluster of a peer that runs etcd, or logs why not and fails. A member
# joins only if a majority of the voters accepts it, removes no entry but its
# own, and starts as a learner. So a join can never cost the cluster its quorum.
try_to_join() {
	local url voter_urls reason=
	for url in "${round_urls[@]}"; do
		runs_etcd "$url" || continue
		voter_urls=$(voters "${answers[$url]}")
		ask_voters "$voter_urls"
		if ! majority_accepts_us "$voter_urls"; then
			reason="no majority of the voters accepts this member; if they are gone for good, run etcdgen restore"
			continue
		fi
		mapfile -t join_endpoints < <(accepting_client_urls "$voter_urls")
		if reason=$(prepare_to_join "${join_endpoints[@]}"); then
			add_as_learner "${join_endpoints[@]}"
			return
		fi
	done
	waiting "$reason"
	return 1
}

# These three take the lines that voters prints. The cluster may have voters that
# this config does not list.
ask_voters() {
	local peer_url
	while read -r peer_url _; do
		[[ ! $peer_url ]] || ask_peer "$peer_url"
	done <<<"$1"
}

# A voter answers only if our name resolves to our address. So answers from a
# majority prove that no other machine is running as this member, and that
# removing this member's old entry evicts nobody.
majority_accepts_us() {
	local all accepting
	mapfile -t all <<<"$1"
	mapfile -t accepting < <(accepting_client_urls "$1")
	((${#accepting[@]} > ${#all[@]} / 2))
}

accepting_client_urls() {
	local peer_url client_url
	while read -r peer_url client_url; do
		if [[ $peer_url ]] && runs_etcd "$peer_url"; then
			echo "$client_url"
		fi
	done <<<"$1"
}

# prepare_to_join CLIENT_URL... removes the entry that this member had before it
# lost its data. If the member cannot be added yet, it prints why and fails.
prepare_to_join() {
	local list old_id reply learner
	# This API gives IDs as strings. /members has numbers, which jq would round.
	if ! list=$(membership_api list '{"linearizable":true}' "$@"); then
		echo "$list"
		return 1
	fi

	old_id=$(own_id "$list")
	if [[ $old_id ]]; then
		if ! reply=$(membership_api remove "{\"ID\":\"$old_id\"}" "$@"); then
			echo "$reply"
			return 1
		fi
		log "removed this member's old entry"
	fi

	# etcd allows one learner at a time.
	learner=$(other_learner "$list")
	if [[ $learner ]]; then
		echo "${member_names[$learner]:-$learner} is a learner; if it is gone for good, run etcdgen member remove"
		return 1
	fi
}

other_learner() {
	if [[ $1 == *isLearner* ]]; then
		jq -r --arg url "$own_url" 'first(.members[] | select(.isLearner) | .peerURLs[0] | select(. != $url))' <<<"$1"
	fi
}

# add_as_learner CLIENT_URL... exports the settings with which etcd joins.
add_as_learner() {
	local reply
	# A late 503 for the new entry would make its sender count this member as
	# disconnected for good, and refuse later changes of membership.
	stop_listener
	if ! reply=$(membership_api add "{\"peerURLs\":[\"$own_url\"],\"isLearner\":true}" "$@"); then
		waiting "$reply"
		return 1
	fi
	# Up to here, what is left of the old data may be the last copy.
	set_aside earlier
	ETCD_INITIAL_CLUSTER=$(initial_cluster "$reply")
	export ETCD_INITIAL_CLUSTER ETCD_INITIAL_CLUSTER_STATE=existing
	log "joining as a learner$notes"
}

# The others go by their IDs, since a name may be empty or the same as ours.
initial_cluster() {
	jq -r --arg url "$own_url" '
		[.members[] | "\(if .peerURLs[0] == $url then env.ETCD_NAME else .ID end)=\(.peerURLs[])"]
		| join(",")' <<<"$1"
}
