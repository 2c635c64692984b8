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

# virtual_links prints the names of networkd's bond and VLAN, from before and after the change.
virtual_links() {
	local netdev
	for netdev in "$networkd_vlan" "$networkd_bond"; do
		sed -n 's/^Name=//p' "$netdev" "$(saved_copy "$netdev")" 2>/dev/null
	done
}

# network_job SECONDS 'HOST:PORT...' ADDRESS_CHANGE RELOAD:PATH... rolls the change
# back if, after that time, nobody has logged in and no other member can be reached.
network_job() {
	local grace=$1 peers peer links
	read -ra peers <<<"$2"
	shift 2
	exec 9>>"$run_dir/lock"
	echo "waiting: the session that asked for the change still has the lock"
	flock 9
	mapfile -t links < <(virtual_links)
	restart_on_network "$1" "${links[@]}" 9>&-
	touch "$run_dir/unconfirmed" "$run_dir/switched"
	flock -u 9

	echo "waiting: a login within $grace seconds confirms the new network settings"
	SECONDS=0
	while ((SECONDS < grace)); do
		[[ -e $run_dir/unconfirmed ]] || return
		sleep 1
	done
	for peer in "${peers[@]}"; do
		socat -u /dev/null "TCP:$peer,connect-timeout=3" && return
	done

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
