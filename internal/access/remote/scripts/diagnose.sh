# shellcheck shell=bash disable=SC2154
# Shows why this member's etcd does not serve, and changes nothing. diagnosis.go reads the output.

diagnose() {
	local log
	space | show space
	leftovers | show leftover
	# A crash can print a stack trace of many hundred lines after its cause.
	log=$(journal -n 2000)
	tail -n 200 <<<"$log" | complaints | tail -n 1 | show complaint
	log=$(telling_lines <<<"$log" | tail -n 20)
	show journal <<<"$log"
	if [[ $log == *"starting a new election"* || $log == *"failed to publish"* ]]; then
		show_unserved_state
	fi
}

# complaints puts the errors that etcd has logged after the plain lines, since they tell more.
complaints() {
	local lines
	lines=$(cat)
	grep -av '^{' <<<"$lines"
	grep -aE '"level":"(warn|error)".*"error":"[^"]' <<<"$lines"
}

# An etcd that has had no quorum since it started serves no client. But it has
# logged its commit index, and it gives its member list to a peer.
show_unserved_state() {
	local url
	journal | grep -a newRaft | tail -n 1 | show raft
	# A wait for an answer that cannot come would cost status the rest of the diagnosis.
	has_lost_address && return
	url=$(sed -n 's/^ETCD_LISTEN_PEER_URLS=//p' "$listen_env")
	ask "${url%%,*}/members" 2 | show peers
}

# space prints the data disk's blocks, its free blocks, their size, and the KiB
# that etcd's data and an unfinished restore take.
space() {
	local dir kib
	stat -f -c '%b %a %S' "$(data_file_system)" || return
	for dir in "$etcd_data" "$(restore_dir)"; do
		kib=$(du -sk "$dir" 2>/dev/null | cut -f 1)
		echo "${kib:-0}"
	done
}

# leftovers prints a line for each: its kind, its KiB, when it was noticed or else 0, whether it is to be kept, and its name.
leftovers() {
	local dir image
	while read -r dir; do
		describe_leftover data "$dir"
	done < <(data_set_aside)
	describe_leftover spool "$agent_dir/spool"
	describe_leftover archives "$image_dir"
	other_images | while read -r image; do
		echo "image 0 0 false $image"
	done
}

# describe_leftover KIND DIRECTORY
describe_leftover() {
	local keep=false
	[[ -d $2 && $(ls -A "$2") ]] || return 0
	[[ ! -e $2/keep ]] || keep=true
	echo "$1 $(du -sk "$2" | cut -f 1) $(stat -c %Y "$2/noticed" 2>/dev/null || echo 0) $keep $2"
}
