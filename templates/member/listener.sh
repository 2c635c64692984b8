# A member without data runs the bootstrap listener on its peer port, to show the
# others that it has none. Members of every release read its answer, which is:
#
#   CONFIG_HASH NAME TOKEN
#
# The hash covers the member list and etcd.bootstrap. The token is new at every
# start of the listener, and etcd never starts while the listener runs.
#
# A machine with a trace of earlier data puts a mark in front. No release takes
# such an answer for consent to a founding.
readonly trace_mark=trace:
own_mark=
config_hash=
listener_token=
listener_pid=

# is_listener_answer ANSWER NAME is true if it is that member's, and that member
# has the same config as this one.
is_listener_answer() {
	[[ ${1#"$trace_mark"} == "$config_hash $2 "* ]]
}

hash_config() {
	sha256sum <<<"$BOOTSTRAP $MEMBERS"
}

listener_is_running() {
	[[ $listener_pid ]] && kill -0 "$listener_pid" 2>/dev/null
}

peer_port_is_open() {
	[[ $(ss -Hltn src "$listen_address") ]]
}

start_listener() {
	local family=ip4 options tries=0
	if [[ $listen_host == '['* ]]; then
		family=ip6
	fi
	listener_token=$(openssl rand -hex 16)
	export ANSWER="$own_mark$config_hash $ETCD_NAME $listener_token"

	trusted_ca_bundle >$run_dir/ca
	options="bind=$listen_host,pf=$family,reuseaddr,fork"
	options+=",cafile=$run_dir/ca,cert=$tls_dir/peer.crt,key=$tls_dir/peer.key"
	socat -lf $run_dir/log "OPENSSL-LISTEN:$listen_port,$options" "EXEC:$0 answer" &
	listener_pid=$!

	until peer_port_is_open; do
		require_listener
		# It usually opens the port within the first few tries.
		if ((++tries == 20)); then
			log "waiting: the bootstrap listener has not opened $listen_address yet"
		fi
		sleep 0.05
	done
}

# Exits if socat has ended, so that systemd starts everything again.
require_listener() {
	if ! listener_is_running; then
		log "the bootstrap listener has failed:" "$(tail -n 1 $run_dir/log)"
		exit 1
	fi
}

stop_listener() {
	kill "$listener_pid"
	wait "$listener_pid"
	listener_pid=
}

# socat accepts an intermediate CA as its anchor only if it is marked as trusted.
# openssl marks one certificate at a time, so awk starts it once for each.
trusted_ca_bundle() {
	awk -v mark='openssl x509 -addtrust clientAuth' '{ print | mark } /END / { close(mark) }' $tls_dir/ca.crt
}

# Serves one HTTP request from standard input. Raft traffic arrives here too. Its
# sender would take a 403 to mean that it has been removed, so the status is
# always 503.
answer_request() {
	local line
	while read -r -t 5 line && [[ ${line%$'\r'} ]]; do
		# The failure of a raft message must not arrive after etcd has started.
		if [[ $line == POST* ]]; then
			break
		fi
		if [[ $line =~ ^X-Peerurls:\ (.*[0-9]) ]]; then
			remember_caller "${BASH_REMATCH[1]}"
			# Otherwise the caller would try again at once.
			sleep 1
		fi
	done
	printf 'HTTP/1.0 503\r\nContent-Length: %d\r\n\r\n%s' "${#ANSWER}" "$ANSWER"
}

remember_caller() {
	if ! grep -qsxF "$1" $run_dir/callers; then
		echo "$1" >>$run_dir/callers
	fi
}
