# request CURL_ARGUMENT... calls etcd with this member's peer certificate.
# The peer port gives an empty reply to HTTP/2.
request() {
	curl -s --http1.1 --noproxy '*' --connect-timeout 4 --max-time 9 \
		--cacert $tls_dir/ca.crt --cert $tls_dir/peer.crt --key $tls_dir/peer.key "$@"
}

readonly curl_cannot_connect=7 curl_timed_out=28 curl_bad_certificate=60

# etcd's JSON gateway puts a header in every reply that is not an error.
is_success() {
	[[ $1 == *'"header"'* ]]
}

# Whatever the gateway itself answers is JSON.
is_not_from_gateway() {
	[[ $1 && $1 != '{'* ]]
}

# membership_api ACTION BODY CLIENT_URL... tries each URL until one succeeds, and
# prints its reply. If none does, it prints the reason and fails. The action "alarm" lists the alarms.
membership_api() {
	local action=$1 body=$2 path=cluster/member url reply error=''
	[[ $action == alarm ]] && path=maintenance
	for url in "${@:3}"; do
		# A voter that has never started has none.
		[[ $url != null ]] || continue
		reply=$(request "$url/v3/$path/$action" -d "$body")
		if is_not_from_gateway "$reply"; then
			reply=$(etcdctl_api "$action" "$url")
		fi
		if is_success "$reply"; then
			echo "$reply"
			return
		fi
		if [[ $reply ]]; then
			error=$(jq -r .message <<<"$reply")
		fi
	done
	echo "member $action failed: ${error:-no answer}"
	return 1
}

# own_id REPLY finds this member in a reply that lists the members.
own_id() {
	jq -r --arg url "$own_url" 'first(.members[] | select(.peerURLs[0] == $url) | .ID)' <<<"$1"
}

# voters MEMBER_LIST prints the peer URL and the client URL of each voter.
voters() {
	jq -r '.[] | select(.isLearner | not) | "\(.peerURLs[0]) \(.clientURLs[0])"' <<<"$1"
}
