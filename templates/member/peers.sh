# A member works in rounds, and asks each peer URL once in a round. The answer is
# etcd's member list, a bootstrap listener's line, or empty if neither came.
round_urls=()
declare -A answers=()
# What an operator should know about single peers in this round.
notes=

note() {
	notes+="; $1"
}

# Asks every listed member, and whoever has called the bootstrap listener: a
# cluster that has outgrown this config still calls its old member.
start_round() {
	local url callers=()
	if [[ -e $run_dir/callers ]]; then
		mapfile -t callers <$run_dir/callers
	fi
	round_urls=("${listed_urls[@]}" "${callers[@]}")
	answers=()
	notes=
	for url in "${round_urls[@]}"; do
		ask_peer "$url"
	done
	ask_old_cluster
}

# JOIN has the client URLs of a cluster that etcdgen did not create, which tell its peer URLs.
ask_old_cluster() {
	local list url
	if [[ ! ${JOIN:-} ]] || any_peer_runs_etcd; then
		return
	fi
	# shellcheck disable=SC2086 # a list of words
	if ! list=$(membership_api list '{}' ${JOIN//,/ }); then
		note "etcd.join: $list"
		return
	fi
	for url in $(jq -r '.members[].peerURLs[0]' <<<"$list"); do
		round_urls+=("$url")
		ask_peer "$url"
	done
}

# ask_peer PEER_URL records its answer, or a note on why there is none.
ask_peer() {
	local url=$1 name=${member_names[$1]:-$1} addresses address answer
	if [[ ${answers[$url]+asked} ]]; then
		return
	fi
	answers[$url]=

	addresses=$(resolve "$url")
	if [[ ! $addresses ]]; then
		note "$name has no DNS record $(host_of "$url")"
		return
	fi
	for address in $addresses; do
		if [[ $url == "$own_url" ]] && ! is_local_address "$address"; then
			note "$name is $address in DNS, which is not this machine"
			return
		fi
	done

	if answer=$(fetch_answer "$url" "$name"); then
		answers[$url]=$answer
	else
		note "$name $answer"
	fi
	if [[ $answer == "$trace_mark"* ]]; then
		note "$name has earlier data"
	fi
}

# fetch_answer PEER_URL NAME prints the peer's answer, or else what is wrong with
# the peer, and fails. etcd serves /members even without a quorum.
fetch_answer() {
	local url=$1 name=$2 answer
	answer=$(request "$url/members")
	case $? in
	0)
		if is_member_list "$answer" || is_listener_answer "$answer" "$name"; then
			echo "$answer"
			return
		fi
		echo "has another member list or etcd.bootstrap"
		;;
	"$curl_cannot_connect" | "$curl_timed_out") echo "does not answer" ;;
	"$curl_bad_certificate") echo "has a foreign or expired certificate" ;;
	*) echo "refuses this member's certificate or address" ;;
	esac
	return 1
}

is_member_list() {
	[[ $1 == '['* ]]
}

# runs_etcd PEER_URL is true if etcd itself answered there in this round.
runs_etcd() {
	is_member_list "${answers[$1]}"
}
