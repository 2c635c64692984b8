# listen_urls ADDRESS prints the environment file that etcd-member.service reads.
listen_urls() {
	local host=$1
	[[ $1 != *:* ]] || host=[$1]
	printf '%s\n' "PRIVATE_IP=$1" \
		"ETCD_LISTEN_CLIENT_URLS=https://$host:$CLIENT_PORT${LOOPBACK:+,https://127.0.0.1:$CLIENT_PORT}" \
		"ETCD_LISTEN_PEER_URLS=https://$host:$PEER_PORT" \
		${METRICS_PORT:+"ETCD_LISTEN_METRICS_URLS=http://$host:$METRICS_PORT"}
}

# write_output ADDRESS renames the file into place, so that nobody reads half of it.
write_output() {
	# The system's own metadata agent can write there only with the SELinux label that -Z gives.
	mkdir -pZ /run/metadata || return
	listen_urls "$1" >"$output.new" || return
	mv "$output.new" "$output"
}
