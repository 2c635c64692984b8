#!/bin/bash
# Finds this machine's private address and writes etcd's listen URLs.
# Start reading at main, at the end.

# jq has variables of its own, and a platform may not call every function.
# shellcheck disable=SC2016,SC2317,SC2329

# Replies are split into words, which must not be taken for file patterns.
set -uf

output=/run/metadata/etcd
# The address that this member had. The data disk's record comes first, once that is mounted.
IFS='=' read -r _ earlier 2>/dev/null <$output
# A failed run leaves no file, so etcd never starts on an outdated address.
rm -f "$output"

# The settings come from /etc/etcd/metadata.env. CLIENT_PORT and PEER_PORT are
# always there, and these are optional.
: "${PRIVATE_CIDR=}" "${PRIVATE_INTERFACE=}" "${DECLARED_IP=}"
: "${METRICS_PORT=}" "${LOOPBACK=}" "${FIREWALL=}" "${ATTEMPT_SECONDS:=20}"

# A machine with both kinds of address uses IPv4 unless a setting says otherwise.
family=4
# shellcheck disable=SC2034 # Not every platform asks by family.
[[ $PRIVATE_CIDR$DECLARED_IP != *:* ]] || family=6

# fail CAUSE says why there is no address yet. Functions print their results on
# stdout, so the cause travels to main on file descriptor 3.
fail() {
	echo "$1" >&3
	return 1
}
