# shellcheck shell=bash disable=SC2154
# Installs and removes the agent. Its directory is on the data disk.

# receive_agent SIZE SHA256 takes the program from the bytes that follow the request.
receive_agent() { receive_into "$agent_dir.new" etcdgen "$@" && echo "$2" >"$agent_dir.new/sha256"; }

# agent_identity changes with any write to the program, since no one can set a file's change time.
agent_identity() { stat -c '%i %s %.9Z' "$agent_dir/etcdgen"; }

# agent_digest prints the program's SHA-256, if there is one. Hashing it would be most of an apply with
# nothing to do, so the digest from its upload counts while the file is untouched and the agent runs.
agent_digest() {
	local digest identity
	[[ -f $agent_dir/etcdgen ]] || return 0
	[[ ! -f $agent_dir/etcdgen.sha256 ]] || read -r digest identity <"$agent_dir/etcdgen.sha256"
	if [[ ${identity-} != "$(agent_identity)" ]] || ! systemctl is-active -q etcd-agent.service; then
		digest=$(sha256sum <"$agent_dir/etcdgen") || return
	fi
	echo "${digest%% *}"
}

# start_agent SETTINGS HAS_PROGRAM CREDENTIALS UPLOADS puts them in place, with the program that was received.
# It is one request, so that no run which is cut off leaves a program with another's settings.
start_agent() {
	local new=$agent_dir.new/etcdgen
	require_disk && mkdir -p "$agent_dir" || return
	if [[ $2 ]]; then
		chmod 755 "$new" && sync "$new" && mv -fT "$new" "$agent_dir/etcdgen" || return
		write_whole "$agent_dir/etcdgen.sha256" "$(<"$agent_dir.new/sha256") $(agent_identity)" || return
	fi
	rm -rf "$agent_dir.new"
	place_credentials "$3" && write_whole "$agent_dir/settings.json" "$1" || return
	systemctl enable -q etcd-agent.service && systemctl restart etcd-agent.service || return
	# Only now, since the last agent may have written to it until it stopped.
	[[ $4 ]] || rm -rf "$agent_dir/spool"
}

# place_credentials takes "staged", or "keep", or nothing to remove them.
place_credentials() {
	local path=$agent_dir/credentials
	case $1 in
	keep) ;;
	'') rm -f "$path" ;;
	staged) move_staged "$path" ;;
	esac
}

remove_agent() {
	systemctl stop etcd-agent.service 2>/dev/null
	rm -rf "$agent_dir" "$agent_dir.new"
}

# agent_answers PORT fails with curl's reason, and the last lines of the agent's journal.
agent_answers() {
	curl -sSf --noproxy '*' -m 4 "http://127.0.0.1:$1/metrics" | grep -q '^etcdgen_agent_info' ||
		fail "$(journalctl -u etcd-agent.service -n 3 -o cat)"
}

architecture() { uname -m; }

read_actions() { [[ ! -e $state_dir/actions.json ]] || cat "$state_dir/actions.json"; }
