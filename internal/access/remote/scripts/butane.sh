# shellcheck shell=bash disable=SC2154
# Delivers the files, links and units of the user's Butane. They are swapped in and
# rolled back along with etcdgen's own. $undo_dir/units says how each unit was before.

# describe_entries PATH... prints a line for each: its kind, the hash of its content or target, its mode and its owners.
describe_entries() {
	local path kind identity
	for path; do
		if [[ -L $path ]]; then
			kind=link identity=$(readlink -n "$path" | sha256sum)
		elif [[ -f $path ]]; then
			kind=file identity=$(sha256sum <"$path")
		elif [[ -d $path ]]; then
			kind=directory identity=-
		else
			echo absent
			continue
		fi
		stat -c "$kind ${identity%% *} %a %u %g %U %G" "$path" || return
	done
}

# read_file PATH prints it in base64, which keeps its last newline.
read_file() { [[ ! -e $1 ]] || base64 -w0 "$1"; }

write_butane_record() { (umask 077 && write_whole "$butane_record" "$1"); }

# prepare_staged PATH prints where to stage it.
prepare_staged() {
	mkdir -p "$(readlink -m "${1%/*}/")" && rm -rf "$(staged_copy "$1")" && staged_copy "$1"
}

# receive_file PATH MODE OWNER SIZE SHA256 stages the bytes that follow the request. Status 2 ends the session.
receive_file() {
	local new
	new=$(staged_copy "$1")
	# All of the input is read even after a failure, or the rest would be taken for requests.
	head -c "$4" <&8 | { prepare_staged "$1" >/dev/null && (umask 077 && cat >"$new") || ! cat >/dev/null; }
	((PIPESTATUS[0] == 0)) || return 2
	if ! { [[ -f $new && $(sha256sum <"$new") == "$5 "* ]] && chown "$3" "$new" && chmod "$2" "$new" && sync "$new"; }; then
		rm -f "$new"
		return 1
	fi
}

# stage_link PATH OWNER TARGET
stage_link() {
	local new
	new=$(prepare_staged "$1") && ln -sT -- "$3" "$new" && chown -h "$2" "$new"
}

# stage_directory PATH MODE OWNER
stage_directory() {
	local new
	new=$(prepare_staged "$1") && mkdir -m "$2" "$new" && chown "$3" "$new"
}

# stage_system_file PATH stages what a stock system has there, and prints "staged" if it has anything.
stage_system_file() {
	local stock new
	[[ $1 == "$system_root/etc/"* ]] || return 0
	for stock in "$system_root"/usr{,/share/flatcar}"${1#"$system_root"}"; do
		if [[ -f $stock || -L $stock ]]; then
			new=$(prepare_staged "$1") && copy_entry "$stock" "$new" && echo staged
			return
		fi
	done
}

unit_property() { systemctl show -p "$2" --value "$1" 2>/dev/null; }

# unit_before UNIT prints whether it was enabled, and whether it ran.
unit_before() {
	local unit state
	[[ -e $undo_dir/units ]] || return 0
	while read -r unit state; do
		[[ $unit != "$1" ]] || echo "$state"
	done <"$undo_dir/units"
}

# remember_unit UNIT [untouched] keeps the oldest state, as remember does. An untouched unit is never started or stopped.
remember_unit() {
	local enabled active
	[[ $(unit_before "$1") ]] && return
	enabled=$(systemctl is-enabled "$1" 2>/dev/null) active=${2:-$(unit_property "$1" ActiveState)}
	mkdir -p "$undo_dir" && chmod 700 "$undo_dir" &&
		echo "$1 ${enabled:-not-found} ${active:-inactive}" >>"$undo_dir/units" && sync "$undo_dir/units"
}

is_template() { [[ ${1%.*} == *@ ]]; }

# set_enabled UNIT yes|no|''. Ignition too passes over a unit that does not exist.
set_enabled() {
	case $2:$(systemctl is-enabled "$1" 2>/dev/null) in
	yes:disabled | yes:enabled | yes:indirect) systemctl enable -q "$1" ;;
	no:enabled) systemctl disable -q "$1" ;;
	esac
}

# change_unit SECONDS UNIT yes|no|'' enables or disables the unit, and then starts it if it is newly enabled,
# stops it if it is newly disabled or gone, and otherwise restarts it if it ran. It prints "started" if it did.
change_unit() {
	local unit=$2 was_enabled was_active enabled
	read -r was_enabled was_active < <(unit_before "$unit")
	set_enabled "$unit" "$3" || return
	enabled=$(systemctl is-enabled "$unit" 2>/dev/null)
	if [[ $was_active == untouched ]]; then
		return
	elif is_template "$unit"; then
		timeout "$1" systemctl try-restart "${unit/@./@*.}"
	elif [[ $(unit_property "$unit" LoadState) =~ ^(masked|not-found)$ || $was_enabled == enabled && $enabled != enabled ]]; then
		stop_unit "$unit"
	elif [[ $was_active != inactive || $was_enabled != enabled && $enabled == enabled ]]; then
		systemctl reset-failed "$unit" 2>/dev/null
		timeout "$1" systemctl restart "$unit" &>/dev/null || unit_failed "$unit" || return
		echo started
	fi
}

stop_unit() {
	[[ $(unit_property "$1" ActiveState) == inactive ]] || systemctl stop "$1" || return
	systemctl reset-failed "$1" 2>/dev/null || true
}

# Its journal is not quoted, since it may hold the user's secrets.
unit_failed() { fail "$1 does not start, or does not keep running; see \`journalctl -u $1\` on the member"; }

# check_units UNIT... fails if one has failed since it was started.
check_units() {
	local unit
	for unit; do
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
		[[ $enabled == enabled ]] || set_enabled "$unit" no </dev/null
	done <"$undo_dir/units"
}

# restore_units goes on after a failure, since each unit that comes back counts.
restore_units() {
	local unit enabled active status=0
	[[ -e $undo_dir/units ]] || return 0
	systemctl daemon-reload
	while read -r unit enabled active; do
		[[ $enabled != enabled ]] || set_enabled "$unit" yes || status=1
		if [[ $active == untouched ]]; then
			continue
		elif is_template "$unit"; then
			systemctl try-restart "${unit/@./@*.}"
		elif [[ $active == active ]]; then
			systemctl reset-failed "$unit" 2>/dev/null
			timeout 120 systemctl restart "$unit"
		else
			stop_unit "$unit"
		fi || status=1
	done <"$undo_dir/units"
	return $status
}
