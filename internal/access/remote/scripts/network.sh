# shellcheck shell=bash disable=SC2154
# Changes the static network, which may cut the session that asks for it.

network_script=$undo_dir/network-job
network_unit_link=$unit_dir/multi-user.target.wants/${network_unit##*/}
member_variables+=(network_script network_unit_link)

# restart_on_network ADDRESS_CHANGE VIRTUAL_LINK...
restart_on_network() {
	systemctl stop etcd-member.service
	"activate_$1" "${@:2}"
	find_address
	restart
}

# Taking a bond or a VLAN down deletes it, so none keeps an earlier setting.
activate_networkmanager() {
	local id kind profile
	while IFS=: read -r id kind; do
		[[ ! $id =~ ^etcd-(parent|private)$ || $kind == *ethernet ]] || nmcli connection down "$id" </dev/null
	done < <(nmcli -g NAME,TYPE connection show --active)
	nmcli connection reload
	# From the bottom up. A failure is no reason to stop, since a port may have no cable.
	for profile in "$networkmanager_prefix"{parent,port-?,private}.nmconnection; do
		id=${profile##*/}
		[[ ! -e $profile ]] || nmcli --wait 30 connection up "${id%.*}"
	done
}

# activate_networkd VIRTUAL_LINK... systemd-networkd neither changes nor deletes a link that exists.
activate_networkd() {
	local link
	reset_mtu
	if (($# == 0)); then
		networkctl reload
		return
	fi
	for link; do
		ip link delete dev "$link" 2>/dev/null
	done
	systemctl restart systemd-networkd.service
}

# note_mtu records whether networkd's files have named an MTU since the last commit.
note_mtu() {
	local file
	for file in "$networkd_private" "$networkd_parent"; do
		! grep -qs ^MTUBytes= "$file" "$(saved_copy "$file")" || touch "$undo_dir/mtu"
	done
}

# links_without_mtu prints ip's line for each link to which networkd's files give no MTU.
links_without_mtu() {
	local file
	ip -o link 2>/dev/null | grep -vwFf <(for file in "$networkd_private" "$networkd_parent"; do
		! grep -qs ^MTUBytes= "$file" || sed -En 's/^(Name|(Permanent)?MACAddress)=//p' "$file"
	done)
}

# mtu_of LINK finds it in ip's lines.
mtu_of() { awk -F '[ :@]+' -v link="$1" '$2 == link { sub(/.* mtu /, ""); print $1 }'; }

# note_own_mtus records the links' MTUs before the first change, unless they come from networkd's files.
note_own_mtus() { [[ -e $undo_dir/own-mtus ]] || links_without_mtu >"$undo_dir/own-mtus"; }

# reset_mtu gives a link that no file gives an MTU any more the one that it had, or else Ethernet's. networkd would leave the last one.
reset_mtu() {
	local file link own
	[[ -e $undo_dir/mtu ]] || return 0
	for file in "$networkd_private" "$networkd_parent"; do
		for link in $(networkctl --json=short list |
			jq -r --arg file "/${file##*/}" '.Interfaces[] | select(.NetworkFile // "" | endswith($file)) | .Name'); do
			[[ $(links_without_mtu | mtu_of "$link") ]] || continue
			own=$(mtu_of "$link" 2>/dev/null <"$undo_dir/own-mtus")
			ip link set dev "$link" mtu "${own:-1500}"
		done
	done
}

# virtual_links prints the names that networkd's bond and VLAN have had since the last commit.
# They are noted, since the files that named them are gone after a rollback.
virtual_links() {
	local netdev
	for netdev in "$networkd_vlan" "$networkd_bond"; do
		sed -n 's/^Name=//p' "$netdev" "$(saved_copy "$netdev")" 2>/dev/null
	done >>"$undo_dir/links"
	sort -u "$undo_dir/links"
}

# reachable HOST:PORT... prints those that accept a connection.
reachable() {
	local peer
	for peer; do
		! socat -u /dev/null "TCP:$peer,connect-timeout=3" || echo "$peer"
	done
}

# has_dead_gateway knocks at each gateway. One that drops the knock has still answered the kernel's ARP request.
has_dead_gateway() {
	local route gateway device host
	while read -r route; do
		[[ $route =~ via\ ([^ ]+)\ dev\ ([^ ]+) ]] || continue
		gateway=${BASH_REMATCH[1]} device=${BASH_REMATCH[2]}
		[[ $gateway == *:* ]] && host=[$gateway] || host=$gateway
		reachable "$host:9" >/dev/null </dev/null
		[[ $(ip neigh show "$gateway" dev "$device") =~ FAILED|INCOMPLETE ]] && return
	done < <(ip -4 route show default && ip -6 route show default)
	return 1
}

# is_cut_off 'HOST:PORT...' HOST:PORT... takes the peers that were in reach before the change, and then all.
# One peer proves little: a neighbour in the rack, or on a flat network, is reached without the gateway.
is_cut_off() {
	local now peer
	now=$(reachable "${@:2}")
	[[ $now ]] || return 0
	while read -r peer; do
		[[ ! $peer ]] || grep -qxF "$peer" <<<"$now" || return 0
	done <<<"$1"
	has_dead_gateway
}

# guard_network SECONDS 'HOST:PORT...' ADDRESS_CHANGE RELOAD:PATH... stores network_job, and has each boot run it.
# A boot activates the new files as a switch does, so this comes before they are written.
guard_network() {
	local peers
	read -ra peers <<<"$2"
	mkdir -p "$undo_dir" "${network_unit_link%/*}" && chmod 700 "$undo_dir" && rm -f "$undo_dir/cut-off" || return
	note_own_mtus
	write_whole "$network_script" "$(
		echo 'export LC_ALL=C'
		declare -p "${member_variables[@]}"
		declare -f
		printf %s "network_job \"\$1\""
		printf ' %q' "$(reachable "${peers[@]}")" "$@"
	)" || return
	write_whole "$network_unit" "[Unit]
Description=Roll back new network settings if they cut this member off
ConditionPathExists=$network_script
After=network.target

[Service]
ExecStart=/bin/bash $network_script boot
" && ln -sfT "$network_unit" "$network_unit_link" && sync "${network_unit_link%/*}"
}

remove_network_guard() { rm -f "$network_script" "$network_unit_link" "$network_unit"; }

# is_latest_job is false once a commit has removed the job's script, or a later run has replaced it.
is_latest_job() { [[ $network_script -ef /dev/fd/7 ]]; }

# is_confirmed SECONDS waits that long for a login.
is_confirmed() {
	echo "waiting: a login within $1 seconds confirms the new network settings"
	SECONDS=0
	while [[ -e $run_dir/unconfirmed ]] && ((SECONDS < $1)); do sleep 1; done
	[[ ! -e $run_dir/unconfirmed ]]
}

# network_job switch|boot REACHED SECONDS 'HOST:PORT...' ADDRESS_CHANGE RELOAD:PATH... rolls
# the change back if, after that time, nobody has logged in and the member is cut off.
network_job() {
	local occasion=$1 reached=$2 grace=$3 peers links is_back=
	read -ra peers <<<"$4"
	shift 4
	mkdir -p "$run_dir" && chmod 700 "$run_dir" && exec 7<"$network_script" 9>>"$run_dir/lock" || return
	echo "waiting: a session may still have the lock"
	flock 9
	is_latest_job || return 0
	# The run was cut off before it changed a file.
	if [[ $occasion == boot && ! -e $undo_dir/index ]]; then
		remove_network_guard && discard_empty_change
		return
	fi
	mapfile -t links < <(virtual_links)
	note_mtu
	[[ $occasion == boot ]] || restart_on_network "$1" "${links[@]}" 9>&-
	touch "$run_dir/unconfirmed" "$run_dir/switched"

	# A rollback that a reboot has interrupted is finished, whatever the network is like halfway.
	if [[ ! -e $undo_dir/cut-off ]]; then
		flock -u 9
		# The agent takes the lock too, and that confirms nothing.
		if is_confirmed "$grace" || ! is_cut_off "$reached" "${peers[@]}" || { flock 9 && is_confirmed 0 >/dev/null; }; then
			! is_latest_job || remove_network_guard
			return
		fi
		is_latest_job || return 0
		touch "$undo_dir/cut-off" && sync "$undo_dir"
	fi
	echo "the new network settings cut this member off; going back to the earlier ones"
	{
		roll_back_files && is_back=yes
		activate "$@"
		restart_on_network "$1" "${links[@]}"
		# The user's units may need the network.
		restore_units
		# A commit would discard the only copy of a file that is not back.
		[[ $is_back ]] && commit
	} 9>&-
}

# switch_network takes guard_network's arguments. It leaves network_job behind, to start when this session has ended.
switch_network() {
	rm -f "$run_dir/switched"
	guard_network "$@" || return
	setsid bash "$network_script" switch &>"$run_dir/job.log" 8<&- &
}

has_switched() { [[ -e $run_dir/switched ]]; }

# resolve NAME... prints a line for each: the addresses that it has here.
resolve() {
	local name
	for name; do
		echo "$name $(getent ahosts "$name" | awk '/STREAM/{printf "%s ", $1}')"
	done
}

# connections PORT prints the connections that have been made to that port.
connections() { ss -Htn state established "sport = :$1"; }
