# shellcheck shell=bash disable=SC2154
# Makes changed files take effect. Render declares what each file requires; these
# functions get that as arguments, and decide nothing by a file's name.

# activate ADDRESS_CHANGE RELOAD:PATH... does all but restart etcd and switch the network.
# It goes on after a reload that fails, since a rollback needs all the others.
activate() {
	local address_change=$1 entry status=0
	for entry in "${@:2}"; do
		reload "${entry%%:*}" "${entry#*:}" </dev/null || status=1
	done
	if [[ $address_change ]]; then
		remember_listen_addresses || return
	fi
	if [[ $address_change == find ]]; then
		find_address || return
	fi
	return $status
}

# reload RELOAD PATH. The file may have been removed. An update agent may be masked.
reload() {
	local path=$2 unit=${2##*/}
	case $1 in
	systemd) systemctl daemon-reload ;;
	unit) ! grep -qsxF '[Install]' "$path" || systemctl enable -q "$unit" ;;
	member-unit) [[ -e $hold_file ]] || systemctl enable -q "$unit" ;;
	service) [[ ! -e $path ]] || { systemctl enable -q "$unit" && systemctl try-restart "$unit"; } ;;
	timer) [[ ! -e $path ]] || { systemctl enable -q "$unit" && systemctl restart "$unit"; } ;;
	hostname) hostname "$(<"$hostname_file")" || true ;;
	zincati) systemctl try-restart --no-block zincati.service || true ;;
	# locksmithd exits while updates are off, so try-restart would leave it stopped.
	locksmith) systemctl restart --no-block locksmithd.service || true ;;
	docker) touch "$run_dir/restart-docker" ;;
	ssh-keys) ! type -P update-ssh-keys >/dev/null || update-ssh-keys -u core ;;
	chrony)
		# On a cloud, Fedora CoreOS has chronyd read a copy that it made at boot, until the next.
		rm -f "${path%%/etc/*}/run/coreos/sysconfig-chrony"
		systemctl try-restart --no-block chronyd.service || true
		;;
	ntpd) systemctl try-restart --no-block ntpd.service || true ;;
	timesyncd) systemctl try-restart --no-block systemd-timesyncd.service || true ;;
	*) fail "unknown reload $1" ;;
	esac
}

# The running etcd goes on listening where it was started, whatever address is found next.
remember_listen_addresses() {
	local copy
	copy=$(started_listen_addresses)
	[[ -e $copy || ! -e $listen_env ]] || { mkdir -p "$undo_dir" && cp "$listen_env" "$copy"; }
}

started_listen_addresses() { echo "$undo_dir/listen.$(systemctl show -p InvocationID --value etcd-member.service)"; }

find_address() {
	systemctl restart etcd-metadata.service &>/dev/null ||
		fail "$(journalctl -u etcd-metadata.service -n 30 -o cat | grep -E 'no private address|firewall' | tail -n 1)"
}
