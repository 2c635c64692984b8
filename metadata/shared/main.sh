# One bounded attempt; etcd-member.service starts the next.
until choose; do
	((SECONDS < ${ATTEMPT_SECONDS:-20})) || exit 1
	sleep 1
done
ip=${ip%/*}
host=$ip
[[ $ip != *:* ]] || host=[$ip]

firewall && mkdir -p /run/metadata &&
	printf '%s\n' "PRIVATE_IP=$ip" \
		"ETCD_LISTEN_CLIENT_URLS=https://$host:$CLIENT_PORT${LOOPBACK:+,https://127.0.0.1:$CLIENT_PORT}" \
		"ETCD_LISTEN_PEER_URLS=https://$host:$PEER_PORT" \
		${METRICS_PORT:+"ETCD_LISTEN_METRICS_URLS=http://$host:$METRICS_PORT"} >$file.new &&
	mv $file.new $file &&
	echo "private address: $ip on $device"
