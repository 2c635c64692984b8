# shellcheck shell=bash disable=SC2154
# Changes the static network, which may cut the session that asks for it.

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
		[[ $id != etcd-* || $kind == *ethernet ]] || nmcli connection down "$id" </dev/null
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
	if (($# == 0)); then
		networkctl reload
		return
	fi
	for link; do
		ip link delete dev "$link" 2>/dev/null
	done
	systemctl restart systemd-networkd.service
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

# network_job SECONDS 'HOST:PORT...' ADDRESS_CHANGE RELOAD:PATH... rolls the change
# back if, after that time, nobody has logged in and the member is cut off.
network_job() {
	local grace=$1 peers reached links
	read -ra peers <<<"$2"
	shift 2
	exec 9>>"$run_dir/lock"
	echo "waiting: the session that asked for the change still has the lock"
	flock 9
	mapfile -t links < <(virtual_links)
	reached=$(reachable "${peers[@]}" 9>&-)
	restart_on_network "$1" "${links[@]}" 9>&-
	touch "$run_dir/unconfirmed" "$run_dir/switched"
	flock -u 9

	echo "waiting: a login within $grace seconds confirms the new network settings"
	SECONDS=0
	while ((SECONDS < grace)); do
		[[ -e $run_dir/unconfirmed ]] || return
		sleep 1
	done
	[[ -e $run_dir/unconfirmed ]] && is_cut_off "$reached" "${peers[@]}" || return

	flock -n 9 && [[ -e $run_dir/unconfirmed ]] || return
	{
		roll_back && activate "$@" || return
		restart_on_network "$1" "${links[@]}"
		commit
	} 9>&-
}

# switch_network leaves network_job behind, to start when this session has ended.
switch_network() {
	rm -f "$run_dir/switched"
	{
		declare -p "${member_variables[@]}"
		declare -f
		echo 'network_job "$@"'
	} >"$run_dir/job" || return
	setsid bash "$run_dir/job" "$@" &>"$run_dir/job.log" 8<&- &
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
