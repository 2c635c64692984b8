# The first entry of a write-ahead log adds a member. An etcd that was cut off
# before it stored that entry has promised nothing, and cannot start from what
# it left. Whatever is in doubt counts as data.
has_data() {
	local logs
	mapfile -t logs < <(compgen -G "$data_dir/member/wal/*.wal")
	if ((${#logs[@]} == 0)); then
		return 1
	fi
	# After a snapshot the first entries may be gone.
	if ((${#logs[@]} > 1)) || compgen -G "$data_dir/member/snap/*.snap" >/dev/null; then
		return 0
	fi
	# grep exits with 1 if there is no match, and with 2 if it cannot read the log.
	grep -qs peerURLs "${logs[0]}"
	(($? != 1))
}

# A trace is a log entry, or a database that lists a member. Data that was set
# aside and backups count too: they show that a cluster has existed, and an empty
# one must not take its place. A founding that was cut off leaves no trace.
# has_trace [NAME] looks only at that entry of the data directory.
has_trace() {
	grep -qsr --include='*.wal' --include='*db' peerURLs "$data_dir/${1:-}"
	(($? != 1))
}

# set_aside NAME makes way for a new start. etcd must not find an old database.
set_aside() {
	# A start that keeps failing leaves an empty log of 64 MB each time. Only the first is kept, and any with a trace.
	if [[ $1 == unfinished && -e $data_dir/etcdgen/$1 ]] && ! has_trace member; then
		rm -rf $data_dir/member
	fi
	if [[ -e $data_dir/member ]]; then
		mv -T --backup=numbered $data_dir/member "$data_dir/etcdgen/$1" || exit 1
	fi
}
