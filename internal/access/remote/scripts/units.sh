# shellcheck shell=bash disable=SC2154
# Brings the user's units in line with their files. $undo_dir/units says how each was before, for a rollback.

unit_property() { systemctl show -p "$2" --value "$1" 2>/dev/null; }

# unit_before UNIT prints whether it was enabled, and whether it ran.
unit_before() {
	local unit state
	[[ -e $undo_dir/units ]] || return 0
	while read -r unit state; do
		[[ $unit != "$1" ]] || echo "$state"
	done <"$undo_dir/units"
}

# unit_state UNIT is what is-enabled prints. The unit of a quadlet is "generated" only if another wants it, and otherwise "on-demand".
unit_state() {
	local state
	state=$(systemctl is-enabled "$1" 2>/dev/null)
	[[ $state != generated || $(unit_property "$1" WantedBy) ]] || state=on-demand
	echo "${state:-not-found}"
}

starts_at_boot() { [[ $1 == enabled || $1 == generated ]]; }

# A unit that a link has enabled since the boot is enabled, and yet nobody has stopped it.
has_never_run() { [[ $(unit_property "$1" InactiveExitTimestampMonotonic) == 0 ]]; }

is_template() { [[ ${1%.*} == *@ ]]; }

# instances_of UNIT prints those of a template's instances that systemd has loaded.
instances_of() { ! is_template "$1" || unit_property "${1/@./@*.}" Id; }

# remember_unit UNIT [untouched] keeps the oldest state, as remember does. An untouched unit is never started or stopped.
remember_unit() {
	local instance active
	for instance in $(instances_of "$1"); do
		remember_unit "$instance" "$2" || return
	done
	[[ $(unit_before "$1") ]] && return
	active=${2:-$(unit_property "$1" ActiveState)}
	mkdir -p "$undo_dir" && chmod 700 "$undo_dir" && save_links &&
		echo "$1 $(unit_state "$1") ${active:-inactive}" >>"$undo_dir/units" && sync "$undo_dir/units" || return
	[[ $active == untouched ]] || note_dependents "$1"
}

# A run notes each unit before it enables or disables it, so that a later one can tell what to take back.
note_switched() { echo "$1" >>"$undo_dir/switched" && sync "$undo_dir/switched"; }

was_switched() { grep -qsxF "$1" "$undo_dir/switched"; }

# Flatcar has podman only as an extension, which may come with the next boot.
reads_quadlets() { [[ -e $system_root/usr/lib/systemd/system-generators/podman-system-generator ]]; }

install_section() { sed -n '/^\[Install\]/,/^\[/p' "$1" 2>/dev/null; }

# Enabling a unit makes the links that this section names, in its file, its template or a drop-in.
has_new_install_section() {
	local file
	[[ $1 != *@?*.* ]] || ! has_new_install_section "${1%%@*}@.${1##*.}" || return 0
	[[ -e $undo_dir/index ]] || return
	while IFS= read -r file; do
		[[ $file == */systemd/system/"$1" || $file == */systemd/system/"$1".d/* || ! -L $file && $file -ef $unit_dir/$1 ]] || continue
		[[ $(install_section "$file") == "$(install_section "$(saved_copy "$file")")" ]] || return 0
	done <"$undo_dir/index"
	return 1
}

# set_enabled UNIT yes|no|preset|again|''. Ignition too passes over a unit that does not exist.
set_enabled() {
	[[ $2 != preset ]] || set -- "$1" "$(preset "$1")"
	# It was disabled on the member. A template also passes for that until it names a default instance.
	if [[ $2 == again && $(unit_before "$1") == disabled\ * ]] && ! is_template "$1"; then
		return 0
	# Its [Install] section may also have changed while it was masked.
	elif [[ $2 != no && $2 ]] && { [[ $(unit_before "$1") == masked\ * ]] || has_new_install_section "$1"; }; then
		set_enabled "$1" no && set -- "$1" yes || return
	fi
	case $2:$(systemctl is-enabled "$1" 2>/dev/null) in
	yes:disabled | yes:enabled | yes:indirect | yes:linked) enable_unit "$1" ;;
	no:enabled) disable_unit "$1" ;;
	# is-enabled goes by the new [Install] section, and passes over the links of an earlier one.
	no:disabled | no:indirect | no:static | no:linked) [[ ! $(links_to "$unit_dir" "$1") ]] || disable_unit "$1" ;;
	esac
}

# As at the first boot, a template that names no instance is passed over.
enable_unit() {
	local said
	said=$(systemctl enable -q "$1" 2>&1) || [[ $said == *"non-template unit"* ]] || fail "$said"
}

switch_unit() { note_switched "$1" && set_enabled "$1" "$2"; }

is_enabled() { [[ $(systemctl is-enabled "$1" 2>/dev/null) == enabled ]]; }

# keep UNIT|PATH... lists the paths, and those of the units that are enabled now, for disable_unit.
# It then takes back what a run that was cut off has enabled or disabled.
keep() {
	local name
	for name; do
		if [[ $name == /* ]] || is_enabled "$name"; then echo "$name"; fi
	done >"$run_dir/kept-units" || return
	disable_new_units
	restore_links "$run_dir/kept-units"
}

# systemctl also removes all other links to the unit with the directories that this empties, and disables
# the units that Also= names and a template's instances. So what is kept or the system enables is put back,
# as is the link to the unit's file.
disable_unit() {
	local name i wants=("$unit_dir"/*/*) listed=() paths=() units=() lost=() restored=
	[[ ! -e $run_dir/kept-units ]] || mapfile -t listed <"$run_dir/kept-units"
	for name in "${listed[@]}" "$unit_dir/$1"; do
		if [[ $name != /* ]]; then
			[[ $name == "$1" ]] || ! is_enabled "$name" || units+=("$name")
		elif [[ -L $name || -d $name ]]; then
			copy_entry "$name" "$run_dir/kept-${#paths[@]}" && paths+=("$name") || return
		fi
	done
	systemctl disable -q "$1" || return
	# A link that is back would have its unit pass for enabled.
	for name in "${units[@]}"; do
		is_enabled "$name" || lost+=("$name")
	done
	for name in "${wants[@]}"; do
		exists "$name" || [[ $name == */"$1" || ! -e $system_root/usr/lib/systemd/system/${name##*/} ]] ||
			[[ $(preset "${name##*/}") == no ]] || lost+=("${name##*/}")
	done
	for i in "${!paths[@]}"; do
		name=${paths[i]}
		exists "$name" && continue
		mkdir -p "${name%/*}" && copy_entry "$run_dir/kept-$i" "$name" && relabel "$name" && restored=yes || return
	done
	[[ ! $restored ]] || systemctl daemon-reload || return
	for name in "${lost[@]}"; do
		systemctl enable -q "$name" || return
	done
}

# is_required UNIT [SEEN] is true if stopping it would stop a running unit that starts at boot, and would start it again then.
is_required() {
	local other
	for other in $(unit_property "$1" RequiredBy) $(unit_property "$1" BoundBy); do
		[[ " $2 " != *" $other "* && $(unit_property "$other" ActiveState) =~ ^(active|activating|reloading)$ ]] || continue
		starts_at_boot "$(unit_state "$other")" || is_required "$other" "$2 $1" || continue
		return 0
	done
	return 1
}

# change_unit SECONDS UNIT ENABLEMENT HAS_QUADLET enables or disables the unit, and then starts it if it is newly enabled,
# stops it if it is newly disabled or gone, and otherwise restarts it if it ran. It prints a UnitOutcome.
change_unit() {
	local unit=$2 was_enabled was_active enabled
	read -r was_enabled was_active < <(unit_before "$unit")
	# Its file has gone and come back, or the run that disabled it was of a release that kept no links.
	if [[ $was_enabled == enabled ]] && [[ $3 == again || ! $3 && ! -d $undo_dir/system ]] && was_switched "$unit"; then
		set_enabled "$unit" yes || return
	fi
	if [[ $3 && $3 != still-no ]]; then
		switch_unit "$unit" "$3" || return
	elif [[ ! $3 && $was_enabled =~ ^(enabled|not-found|static|indirect)$ ]] && has_new_install_section "$unit" && [[ $(preset "$unit") == yes ]]; then
		switch_unit "$unit" again || return
	fi
	enabled=$(unit_state "$unit")
	if [[ $3:$enabled == yes:masked && $system_root/usr/etc/systemd/system/$unit -ef /dev/null ]]; then
		fail "the system masks $unit; give it \`mask: false\`"
	elif [[ $was_active == untouched ]]; then
		return
	# Podman passes over a quadlet that it cannot read.
	elif [[ $4 == true && $enabled == not-found ]] && { [[ $was_enabled =~ ^(generated|on-demand)$ ]] || reads_quadlets; }; then
		fail "podman does not make $unit of its quadlet; see \`journalctl -t quadlet-generator\` on the member"
	elif is_template "$unit"; then
		change_instances "$1" "$unit"
	elif [[ $(unit_property "$unit" LoadState) =~ ^(masked|not-found)$ ]]; then
		stop_unit "$unit"
	elif starts_at_boot "$was_enabled" && ! starts_at_boot "$enabled" && ! is_required "$unit" &&
		[[ $enabled != on-demand || ! $(unit_property "$unit" RequiredBy) ]]; then
		stop_unit "$unit"
	elif [[ $was_active != inactive ]] || { starts_at_boot "$enabled" && [[ $enabled != "$was_enabled" ]]; } ||
		{ [[ $3:$enabled == yes:enabled ]] && has_never_run "$unit"; }; then
		restart_unit "$1" "$unit" 2>/dev/null || unit_failed "$unit"
	elif was_switched "$unit" && [[ $enabled != enabled ]] && ! is_required "$unit"; then
		stop_unit "$unit" # a run that was cut off may have started it
	fi
}

# change_instances SECONDS TEMPLATE leaves out a failed instance that nothing enables, such as one that served a connection.
change_instances() {
	local instance
	for instance in $(instances_of "$2"); do
		if [[ $(unit_before "$instance") =~ ^(static failed)?$ ]]; then
			systemctl reset-failed "$instance" 2>/dev/null || true
		else
			change_unit "$1" "$instance" '' false || return
		fi
	done
}

is_running() { [[ $(unit_property "$1" ActiveState) =~ ^(active|activating|reloading)$ ]]; }

# refuses UNIT Start|Stop is true if systemd takes no such request for it, as for auditd.
refuses() { [[ $(unit_property "$1" "RefuseManual$2") == yes ]]; }

# restart_unit SECONDS UNIT
restart_unit() {
	local verb=restart
	mean_to_run "$2"
	! refuses "$2" Stop || verb=start
	if refuses "$2" Start || { [[ $verb == start ]] && is_running "$2"; }; then
		echo refused
		return
	fi
	systemctl reset-failed "$2" 2>/dev/null
	timeout "$1" systemctl "$verb" "$2" || start_before_service "$1" "$2" || return
	echo started
}

# start_before_service SECONDS SOCKET is for a socket whose service runs, since systemd does not start it then.
start_before_service() {
	local service stopped status=0
	[[ $2 == *.socket && $(unit_property "$2" Accept) == no ]] || return
	service=$(unit_property "$2" Triggers)
	is_running "$service" && ! refuses "$service" Start || return
	mapfile -t stopped < <(dependents "$service" | cut -d ' ' -f 2)
	remember_unit "$service" && systemctl stop "$service" || return
	timeout "$1" systemctl start "$2" || status=1
	timeout "$1" systemctl start "$service" "${stopped[@]}" && return $status
}

stop_unit() {
	leave_stopped "$1"
	if refuses "$1" Stop; then
		! is_running "$1" || echo refused
	elif [[ $(unit_property "$1" ActiveState) != inactive ]]; then
		systemctl stop "$1" || return
	fi
	systemctl reset-failed "$1" 2>/dev/null || true
}

# Its journal is not quoted, since it may hold the user's secrets.
unit_failed() { fail "$1 does not start, or does not keep running; see \`journalctl -u $1\` on the member"; }

# check_units UNIT... fails if one has failed since it was started.
check_units() {
	local unit units
	for unit; do
		if is_template "$unit"; then
			read -rd '' -a units < <(instances_of "$unit")
			check_units "${units[@]}" || return
			continue
		fi
		case $(unit_property "$unit" SubState):$(unit_property "$unit" NRestarts) in
		failed:* | auto-restart*:* | *:[1-9]*) unit_failed "$unit" || return ;;
		esac
	done
}

# A unit can be disabled only while the file that enabled it is there, so this comes before the files go back.
disable_new_units() {
	local unit enabled active
	[[ -e $undo_dir/units ]] || return 0
	while read -r unit enabled active; do
		[[ $enabled =~ ^(enabled|masked)$ ]] || ! was_switched "$unit" || set_enabled "$unit" no </dev/null
	done <"$undo_dir/units"
}

# restore_units goes on after a failure, since each unit that comes back counts.
# It stops all before it starts any, since a new unit may hold what an old one needs.
restore_units() {
	local unit enabled active ran=() status=0
	[[ -e $undo_dir/units ]] || return 0
	restore_links || status=1
	systemctl daemon-reload
	while read -r unit enabled active; do
		# Only for a run of a release that kept no links: it may have passed for enabled by a link that is now rolled back.
		if [[ $enabled == enabled && ! -d $undo_dir/system ]] && ! is_enabled "$unit"; then
			set_enabled "$unit" yes || status=1
		fi
		if [[ $active == untouched ]] || is_template "$unit"; then
			continue
		elif [[ $active =~ ^(active|activating|reloading)$ ]]; then
			ran+=("$unit")
		else
			stop_unit "$unit" >/dev/null || status=1
		fi
	done <"$undo_dir/units"
	for unit in "${ran[@]}"; do
		restart_unit 120 "$unit" >/dev/null || status=1
	done
	return $status
}
