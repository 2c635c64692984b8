# The JSON gateway refuses a certificate with a common name while etcd's authentication
# is on, and a cluster that etcdgen did not create may have no gateway. The image's
# etcdctl then takes its place, as the user etcd:peer.

# etcdctl_api ACTION CLIENT_URL does that for this member, and prints a reply like the gateway's.
etcdctl_api() {
	local action=$1 url=$2 id
	case $action in
	alarm) run_etcdctl "$url" alarm list ;;
	list) run_etcdctl "$url" member list --hex ;;
	add) run_etcdctl "$url" member add "$ETCD_NAME" --learner "--peer-urls=$own_url" ;;
	*)
		# A follower would pass a promotion on without the user, and time out.
		if [[ $action == promote && $(request "$url/metrics") != *'etcd_server_is_leader 1'* ]]; then
			return
		fi
		id=$(own_id "$(run_etcdctl "$url" member list --hex)")
		run_etcdctl "$url" member "$action" "$id"
		;;
	esac
}

# run_etcdctl CLIENT_URL ARGUMENT... prints etcdctl's JSON, or its error as the gateway would.
run_etcdctl() {
	local output
	if output=$(run_image --rm "$IMAGE" /usr/local/bin/etcdctl "${@:2}" -w json "--endpoints=$1" \
		--cacert $tls_dir/ca.crt --cert $tls_dir/peer.crt --key $tls_dir/peer.key 2>&1); then
		grep '^{"header' <<<"$output"
	else
		tail -n 1 <<<"$output" | jq -R '{message: .}'
	fi
}

# own_entry prints this member's own record of itself, like a status in that it has isLearner or not.
own_entry() {
	request_own_etcd "$own_url/members" | jq --arg url "$own_url" '.[] | select(.peerURLs[0] == $url) | .header = {}'
}
