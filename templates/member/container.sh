# Pulls only if the machine lacks the image, so a member reboots without a registry.
pull_image() {
	if has_image; then
		return
	fi
	log "pulling the image $IMAGE"
	until try_to_pull || has_image; do
		log "waiting: cannot pull $IMAGE:" "$(cat $run_dir/log)"
		sleep 2
	done
}

has_image() {
	"$RUNTIME" image inspect "$IMAGE" &>/dev/null
}

# In the background, so that a stop need not wait for a slow registry. PULL is set
# if a proxy, a login or an archive is needed.
try_to_pull() {
	${PULL:-$RUNTIME pull -q} "$IMAGE" &>$run_dir/log &
	wait $!
}

stop_container() {
	"$RUNTIME" stop -t 60 etcd-member &>/dev/null
}

remove_container() {
	"$RUNTIME" rm -f etcd-member &>/dev/null
}

# run_image ARGUMENT... takes more options, the image and a command.
run_image() {
	# etcd would send its peer traffic to a proxy that is meant for pulls. podman
	# passes on the proxy in its environment, and docker the one in config.json.
	local no_proxy=(--http-proxy=false)
	if [[ $RUNTIME != podman ]]; then
		no_proxy=(--env={HTTP_PROXY,HTTPS_PROXY,http_proxy,https_proxy}'=')
	fi
	# On a live member the directory is a link, and z would relabel only that.
	"$RUNTIME" run --network host --user 232:232 --log-driver none \
		-v "$(readlink -f $tls_dir):$tls_dir:ro,z" -v /etc/hosts:/etc/hosts:ro "${no_proxy[@]}" "$@"
}

# Returns when etcd has ended.
run_container() {
	local variable options=(
		--name etcd-member -v "$data_dir:$data_dir:z"
		# The container is not in this unit's cgroup, so the unit's own settings would miss it.
		--oom-score-adj -999 --cpu-shares 16384 --ulimit nofile=524288
	)
	require_revocation_list
	# Variables go by name, so that nothing but systemd ever parses their values.
	for variable in "${!ETCD_@}"; do
		options+=("--env=$variable")
	done
	raise_priority &>/dev/null &
	# In the background, since bash runs no trap while it waits for a command.
	run_image "${options[@]}" "$IMAGE" /usr/local/bin/etcd 2>&1 | watch_log &
	wait $!
}

# etcd reads its revocation list at each handshake, and refuses everyone if there
# is none. This is the shortest empty one in DER; etcdgen apply brings the others.
require_revocation_list() {
	[[ -s $tls_dir/revoked.der ]] ||
		base64 -d <<<MCcwGwIBATAFBgMrZXAwABcNNzAwMTAxMDAwMDAwWjAFBgMrZXADAQA= >$tls_dir/revoked.der || exit
}

# etcd's tuning guide advises this disk priority, and neither runtime has a flag for
# it. Naming the process group covers all threads, and later ones inherit it.
raise_priority() {
	local pid=0
	until ((pid)); do
		sleep 2
		pid=$("$RUNTIME" inspect -f '{{.State.Pid}}' etcd-member)
	done
	ionice -c2 -n0 -P "$pid"
	renice -10 -g "$pid"
}

# etcd exits with 0 both when it is removed from the cluster and when its runtime
# restarts. Only its log tells which, and why a join has failed. If etcd cannot
# reach its peers, the cause is in a warning before the fatal line.
watch_log() {
	sed -uE -e "/\"the member has been permanently removed/w $run_dir/removed" \
		-e "/^.\"level\":\"(fatal|panic|warn.*failed to get cluster response)/w $run_dir/errors"
}

was_removed() {
	[[ -s $run_dir/removed ]]
}
