# shellcheck shell=bash disable=SC2154
# Changes the static network, which may cut the session that asks for it.

restart_on_network() {
	systemctl stop etcd-member.service
	if changed nmconnection; then
		nmcli connection reload
		[[ ! -e /etc/NetworkManager/system-connections/etcd-private.nmconnection ]] || nmcli --wait 30 connection up etcd-private
	else
		networkctl reload
	fi
	find_address
	systemctl start etcd-member.service
}

# network_job SECONDS HOST:PORT... takes the change back if, after that time,
# nobody has logged in and none of the other members can be reached.
network_job() {
	local peer
	exec 9>>"$run/lock"
	echo "waiting: the session that asked for the change still has the lock"
	flock 9
	restart_on_network 9>&-
	touch "$run/unconfirmed" "$run/switched"
	flock -u 9
	echo "waiting: a login within $1 seconds confirms the new network settings"
	SECONDS=0
	while ((SECONDS < $1)); do
		[[ -e $run/unconfirmed ]] || return
		sleep 1
	done
	for peer in "${@:2}"; do
		socat -u /dev/null "TCP:$peer,connect-timeout=3" && return
	done
	flock -n 9 && [[ -e $run/unconfirmed ]] || return
	{
		put_back && settle || return
		restart_on_network
		commit
	} 9>&-
}

# switch_network leaves network_job behind, to start when this session has ended.
switch_network() {
	rm -f "$run/switched"
	{
		declare -p data tls units listen run hold undo
		declare -f
		echo 'network_job "$@"'
	} >"$run/job" || return
	setsid bash "$run/job" "$@" &>"$run/job.log" 8<&- &
}

switched() { [[ -e $run/switched ]]; }

# resolve NAME... prints a line for each: the addresses that it has here.
resolve() {
	local name
	for name; do
		echo "$name $(getent ahosts "$name" | awk '/STREAM/{printf "%s ", $1}')"
	done
}

# callers PORT prints the connections that have been made to that port.
callers() { ss -Htn state established "sport = :$1"; }
