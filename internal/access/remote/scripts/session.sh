# shellcheck shell=bash disable=SC2154
# What etcdgen runs on a member, as root, for as long as one command lasts. It
# arrives on standard input, ahead of the requests, and is never installed.
# scripts.go sets the variables that name the member's files.
#
# A request is one line: a function and its arguments, each escaped for
# printf %b. So no key is ever on a command line. A reply is the exit status
# and the output, each ended by a NUL. A request that has begun is finished even
# if etcdgen is killed, and only then is the lock given up.
#
# File descriptor 8 is the connection to etcdgen, and 9 is the lock.

export LC_ALL=C
umask 022

# data_file_system prints a directory on it. A machine that still waits for its addresses has no data directory.
data_file_system() {
	if [[ -d $data_dir ]]; then
		echo "$data_dir"
	else
		echo "${data_dir%/*}"
	fi
}

write_record() { require_disk && write_whole "$record_file" "$1"; }

# lock SECONDS HOLDER
lock() {
	flock -w "$1" 9 || fail "$(<"$run_dir/holder")" || return
	echo "$2" >"$run_dir/holder"
	# Someone has logged in, so a network change need not be rolled back.
	rm -f "$run_dir/unconfirmed"
	discard_staged
}

serve() {
	local request word output status has_snapshot='' has_lock_file=
	trap '' HUP INT
	exec 8<&0
	echo etcdgen-ready
	# etcdgen sends a request every few seconds. One whose network is gone must not keep the lock.
	while read -rt 60 -a request; do
		set --
		for word in "${request[@]}"; do
			printf -v word %b "${word#=}"
			set -- "$@" "$word"
		done
		# A session that only looks, as that of status does, writes nothing.
		if [[ ! $has_lock_file && ! $1 =~ ^(inspect|diagnose|ask|resolve|read_files|read_actions|true)$ ]]; then
			mkdir -p "$run_dir" && chmod 700 "$run_dir" && exec 9>>"$run_dir/lock" || exit
			has_lock_file=yes
			trap '{ [[ ! $has_snapshot ]] || discard_unused_snapshot
				[[ -d $undo_dir ]] && flock -n 9 && discard_empty_change 9>&-; } &>/dev/null </dev/null' EXIT
		fi
		[[ $1 != receive ]] || has_snapshot=yes
		# No container or daemon that a request starts may inherit the lock.
		output=$(
			[[ $1 = lock ]] || exec 9>&-
			"$@" </dev/null 2>&1
		)
		status=$?
		printf '%d\0%s\0' $status "$output"
		# The rest of an upload that was not read to its end must not be taken for requests.
		[[ $1 != receive* ]] || ((status < 2)) || exit
	done
	exit
}
