# try_to_found PREVIOUS_ANSWERS exports the settings with which etcd founds a
# cluster of one, or logs why not and fails. No peer ran etcd in this round.
#
# Only the first listed member may found a cluster, and only when every member
# has shown that it has no trace of data. Silence is never consent.
try_to_found() {
	local previous_answers=$1 founder=${MEMBERS%%=*}
	if [[ ${answers[*]} == *"$trace_mark"* ]]; then
		waiting "found no cluster, and one has existed; if it is gone for good, run etcdgen restore"
		return 1
	fi
	if [[ $BOOTSTRAP != true ]]; then
		waiting "found no cluster, and etcd.bootstrap is false"
		return 1
	fi
	if [[ $ETCD_NAME != "$founder" ]]; then
		waiting "found no cluster, and only $founder may found one"
		return 1
	fi
	# A member may get data just after it has answered. But its listener then
	# stops, and the next has another token. So two equal rounds in a row prove a
	# moment at which no member had data.
	if ! everyone_answered || [[ $(all_answers) != "$previous_answers" ]]; then
		waiting "founding needs an answer from every member"
		return 1
	fi
	stop_listener
	# A random token gives every founding a cluster ID of its own.
	export ETCD_INITIAL_CLUSTER=$ETCD_NAME=$own_url ETCD_INITIAL_CLUSTER_TOKEN=$listener_token
	log "founding a new cluster$notes"
}

everyone_answered() {
	local url
	for url in "${round_urls[@]}"; do
		[[ ${answers[$url]} ]] || return 1
	done
}

all_answers() {
	local url
	for url in "${round_urls[@]}"; do
		echo "$url ${answers[$url]}"
	done
}
