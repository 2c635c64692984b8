# shellcheck shell=bash disable=SC2154
# What both the commands' sessions and etcd-maintenance do on a member. Each sets the variables for its files.

fail() {
	echo "$*"
	return 1
}

# Whatever is written below an unmounted data disk would be hidden later, or lost.
disk_is_ready() {
	[[ ! -e $unit_dir/var-lib-etcd.mount ]] || mountpoint -q "$data_dir"
}

require_disk() {
	disk_is_ready || fail "the data disk is not mounted"
}

# write_whole PATH CONTENT leaves the old file or the whole new one, also on a full disk or after a power cut.
write_whole() {
	local new=$1.new
	# The directory may belong to etcd's user. Unlike a redirection, excl refuses a link.
	[[ -L $new || ! -e $new ]] || rm -f "$new"
	if ! { mkdir -p "${1%/*}" && printf %s "$2" | dd of="$new" conv=excl bs=64K status=none &&
		sync "$new" && mv -fT "$new" "$1" && sync "${1%/*}"; }; then
		rm -f "$new"
		fail "cannot write $1"
	fi
}

journal() { journalctl -b -u etcd-member.service -o cat "$@"; }

telling_lines() {
	grep -aE -e '"level":"(fatal|panic)"' -e '^(waiting|panic|fatal error|Error)' \
		-e 'starting a new election|failed to publish|ready to serve client requests|joining as a learner'
}

restart() {
	if [[ -e $run_dir/restart-docker ]]; then
		stop && systemctl restart docker.service && rm "$run_dir/restart-docker" || return
	fi
	systemctl restart etcd-member.service
}

stop() { systemctl stop etcd-member.service; }

enable_etcd() { systemctl enable -q etcd-member.service; }

lift_hold() { rm -f "$hold_file" && sync "$state_dir"; }

release() { lift_hold && enable_etcd && restart; }

# rejoin keep|discard starts etcd without its data, and prints where that went. It
# places no hold: after a power cut at any point, etcd starts with all its data or with none.
rejoin() {
	local was_active=
	require_disk || return
	systemctl is-active -q etcd-member.service && was_active=1
	stop || return
	if ! "$1_data"; then
		[[ ! $was_active ]] || restart
		return 1
	fi
	release >/dev/null
}

keep_data() { set_aside; }

# set_aside prints where the data went. Only member/ moves: its parent may be a mount point.
set_aside() {
	local to
	[[ -e $etcd_data ]] || return 0
	to=$(mktemp -d "$state_dir/aside-$(date -u +%Y%m%dT%H%M%SZ)-XXX") &&
		mv "$etcd_data" "$to/" && sync "$data_dir" "$to" && echo "$to"
}

# write_pause TEXT removes the pause if the text is empty.
write_pause() {
	if [[ $1 ]]; then
		require_disk && write_whole "$state_dir/pause.json" "$1"
	else
		rm -f "$state_dir/pause.json"
	fi
}

# data_set_aside lists what commands, repairs and joins have moved out of etcd's way.
data_set_aside() {
	local dir
	for dir in "$state_dir"/{aside-*,earlier,earlier.~*~,unfinished,unfinished.~*~} "$data_dir/discarded"; do
		[[ ! -d $dir || -L $dir ]] || echo "$dir"
	done
}

# delete_old_data is for a healthy cluster. It prints a line for each directory that it has deleted, and
# "cannot delete" with the cause for each that fails. The 30 days count from the first call that finds
# a directory, so none is deleted at first sight, whatever its date or the clock's.
delete_old_data() {
	local dir cause
	require_disk || return
	[[ $(data_set_aside) ]] || return 0
	discount_clock_jumps || return
	while read -r dir; do
		if ! cause=$(delete_if_old "$dir" 2>&1); then
			echo "cannot delete $dir: ${cause%%$'\n'*}"
		elif [[ ! -e $dir ]]; then
			echo "$dir"
		fi
	done < <(data_set_aside)
}

# discount_clock_jumps moves the directories' dates forward by as much as the clock has gained on the machine's
# uptime since the last call, and none past the present. So only time that is known to have passed counts.
discount_clock_jumps() {
	local file=$state_dir/uptime now up last stored='' gained=0 dir date
	now=$(date +%s) && IFS=. read -r up _ <"$system_root/proc/uptime" || return
	if [[ -f $file ]] && last=$(<"$file") && [[ $last =~ ^[0-9]+$ ]]; then
		stored=$(stat -c %Y "$file") || return
		# A lower uptime is that of a later boot.
		gained=$((now - stored - (up < last ? up : up - last)))
	fi
	while read -r dir; do
		date=$(stat -c %Y "$dir/noticed" 2>/dev/null) || continue
		date=$((gained > 0 ? date + gained : date))
		touch -h -d "@$((date < now ? date : now))" "$dir/noticed" 2>/dev/null
	done < <(data_set_aside)
	# A full disk must not stop a deletion. The old uptime then gets its date by the present clock, which takes no room.
	write_whole "$file" "$up" &>/dev/null || [[ ! $stored ]] || touch -h -d "@$((stored + gained))" "$file"
}

delete_if_old() {
	if [[ ! -e $1/noticed ]]; then
		[[ -s $state_dir/uptime ]] || fail "its 30 days have not begun, since the uptime cannot be stored" || return
		# Unlike touch, this follows no link that etcd's user has left there.
		(set -C && : >"$1/noticed")
	elif [[ ! -e $1/keep && $(find "$1/noticed" -mmin "+$((30 * 24 * 60))") ]]; then
		# The date goes last, so that a run which is cut off is finished by the next.
		find "$1" -xdev -mindepth 1 ! -name noticed -delete && rm -r "$1"
	fi
}
