# It is outside $run_dir, which every start empties.
readonly delay_file=$run_dir.delay

# True if etcd was started to join, and ended before it had stored anything.
join_has_failed() {
	[[ ${ETCD_INITIAL_CLUSTER_STATE:-} ]] && ! has_data
}

# Every try changes the cluster's membership twice, so there is a pause between
# tries. A restart of the unit cuts it short.
back_off() {
	local delay
	delay=$(next_delay)
	set_aside unfinished
	# The entry would keep every other member from joining in the meantime.
	prepare_to_join "${join_endpoints[@]}" >/dev/null
	log "waiting: etcd failed to join, next try in $delay s:" "$(failure_cause)"
	sleep "$delay" &
	wait $!
}

# It doubles each time, from 2 to 128 seconds.
next_delay() {
	local delay
	delay=$(cat $delay_file 2>/dev/null)
	echo $((delay < 128 ? ${delay:-1} * 2 : delay)) | tee $delay_file
}

failure_cause() {
	jq -r '.error // .msg' $run_dir/errors | tail -n 2 | paste -sd ';'
}
