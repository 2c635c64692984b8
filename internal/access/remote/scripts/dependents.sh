# shellcheck shell=bash disable=SC2154
# systemd stops the units that need one which stops, and does not start them again along with it.
# They are noted only until the next boot, which starts them anyway.

# dependents UNIT [SEEN] prints a line for each active unit that stops along with it: the one that it needs, and itself.
dependents() {
	local other
	for other in $(unit_property "$1" RequiredBy) $(unit_property "$1" BoundBy) $(unit_property "$1" ConsistsOf); do
		if [[ " $2 $1 " != *" $other "* && $(unit_property "$other" ActiveState) == active ]] && ! refuses "$other" Start; then
			echo "$1 $other"
			dependents "$other" "$2 $1"
		fi
	done
}

# note_dependents UNIT does nothing outside a change, since only a commit ends the list.
note_dependents() { [[ ! -d $undo_dir ]] || dependents "$1" >>"$run_dir/dependents"; }

# leave_stopped UNIT is for one that is meant to stop, until it is meant to run again.
leave_stopped() { : >"$run_dir/stopped.$1"; }

mean_to_run() { rm -f "$run_dir/stopped.$1"; }

# needs_stopped UNIT STARTED is true if a unit that it was noted to need neither runs nor is among those.
needs_stopped() {
	local needed unit
	while read -r needed unit; do
		[[ $unit != "$1" || $2 == *" $needed "* ]] || is_running "$needed" || return 0
	done <"$run_dir/dependents"
	return 1
}

# start_dependents leaves etcd to those who can tell whether it may start.
start_dependents() {
	local unit started=' '
	if [[ -e $run_dir/dependents ]]; then
		while read -r _ unit; do
			if [[ $unit != etcd-member.service && $(unit_property "$unit" ActiveState) =~ ^(inactive|failed)$ ]] &&
				[[ ! -e $run_dir/stopped.$unit ]] && ! needs_stopped "$unit" "$started"; then
				systemctl start --no-block "$unit" </dev/null && started+="$unit "
			fi
		done <"$run_dir/dependents"
	fi
	rm -f "$run_dir"/{dependents,stopped.*}
}
