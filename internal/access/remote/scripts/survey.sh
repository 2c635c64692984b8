# shellcheck shell=bash disable=SC2154
# Shows why this member's etcd does not serve, and changes nothing. diagnosis.go reads the output.

# survey is all that status runs. It needs no session, and so no lock file.
survey() {
	local log
	inspect || return
	space | show space
	# A crash can print a stack trace of many hundred lines after its cause.
	log=$(journalctl -b -u etcd-member.service -n 2000 -o cat | telling_lines | tail -n 20)
	show journal <<<"$log"
	if [[ $log == *"starting a new election"* || $log == *"failed to publish"* ]]; then
		show_unserved_state
	fi
}

telling_lines() {
	grep -aE -e '"level":"(fatal|panic)"' -e '^(waiting|panic|fatal error|Error)' \
		-e 'starting a new election|failed to publish|ready to serve client requests|joining as a learner'
}

# An etcd that has had no quorum since it started serves no client. But it has
# logged its commit index, and it gives its member list to a peer.
show_unserved_state() {
	local url
	journalctl -b -u etcd-member.service -o cat | grep -a newRaft | tail -n 1 | show raft
	# A wait for an answer that cannot come would cost status the rest of the survey.
	has_lost_address && return
	url=$(sed -n 's/^ETCD_LISTEN_PEER_URLS=//p' "$listen_env")
	ask "${url%%,*}/members" 2 | show peers
}

# space prints the data disk's blocks, its free blocks, their size, and the KiB that etcd's data takes.
space() {
	stat -f -c '%b %a %S' "$(data_file_system)" || return
	du -sk "$etcd_data" 2>/dev/null || echo 0
}
